"""The speech tab."""

from demos.speech.tab import build

__all__ = ["build"]
