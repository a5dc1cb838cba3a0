"""Arrays in files: .npy and images."""

from .destination import Destination
from .source import read

__all__ = ["Destination", "read"]
