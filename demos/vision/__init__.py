"""The vision tab."""

from demos.vision.tab import build

__all__ = ["build"]
