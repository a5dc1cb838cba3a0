"""Arrays in files: .npy, .npz and images."""

from .destination import Destination
from .source import exists, read

__all__ = ["Destination", "exists", "read"]
