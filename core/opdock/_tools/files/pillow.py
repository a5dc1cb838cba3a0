"""Pillow, which is an extra."""

import logging

from ..._base.errors import ValidationError

# Pillow logs some faults just before it raises them, which would report them twice.
logging.getLogger("PIL").addHandler(logging.NullHandler())


def require() -> None:
    try:
        import PIL.Image  # noqa: F401
    except ImportError:
        raise ValidationError(
            "images need Pillow, which is opdock's extra `images`. Run: pip install pillow"
        ) from None
