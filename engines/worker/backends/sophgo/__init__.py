"""Sophgo TPUs: today's .bmodel files on libbmrt, and the older libtpuchat and libqwenc."""

from engines.worker.backends.sophgo.loading import load

__all__ = ["load"]
