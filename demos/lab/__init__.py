"""The embedding lab's tab."""

from demos.lab.tab import build

__all__ = ["build"]
