"""The embedding lab's tab."""

from demos.inject.tab import build

__all__ = ["build"]
