"""Quartet as a library: all that `engines` exports."""

from engines import *  # noqa: F403
from engines import __all__ as __all__
