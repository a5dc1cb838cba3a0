"""Writing a new plugin's project from the files in templates/."""

from .project import write_project

__all__ = ["write_project"]
