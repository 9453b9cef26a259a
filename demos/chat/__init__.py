"""The chat tab."""

from demos.chat.tab import build

__all__ = ["build"]
