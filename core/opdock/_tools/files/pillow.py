"""Pillow, which is an extra."""

from ..._base.errors import ValidationError


def require() -> None:
    try:
        import PIL.Image  # noqa: F401
    except ImportError:
        raise ValidationError(
            "images need Pillow, which is opdock's extra `images`. Run: pip install pillow"
        ) from None
