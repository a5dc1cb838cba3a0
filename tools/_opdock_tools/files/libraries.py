"""The libraries for images, which are an extra."""

import logging

from opdock._base.errors import ValidationError

# They log faults that they also raise, and remarks on metadata that is not used here.
for _name in ("PIL", "imagecodecs", "tifffile"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


def require() -> None:
    try:
        import imagecodecs  # noqa: F401
        import PIL.Image  # noqa: F401
        import tifffile  # noqa: F401
    except ImportError:
        raise ValidationError(
            "images need opdock's extra `images`. Run: pip install pillow tifffile imagecodecs"
        ) from None
