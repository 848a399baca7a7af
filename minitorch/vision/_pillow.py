"""Pillow, which is optional and slow to import, so it loads when an image needs it."""

import functools
import importlib
import sys
from typing import Any


@functools.cache
def module(name: str = "Image") -> Any:
    """The module `PIL.<name>`."""
    try:
        return importlib.import_module(f"PIL.{name}")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'This needs Pillow. In a checkout of minitorch, run: pip install ".[vision]"',
            name=error.name,
        ) from error


def is_image(value: Any) -> bool:
    """Whether `value` is a PIL image. None can exist before Pillow is imported."""
    image_module = sys.modules.get("PIL.Image")
    return image_module is not None and isinstance(value, image_module.Image)
