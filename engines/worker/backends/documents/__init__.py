"""The reader of documents: `formats.py` tells the kind of a file, and each kind has a module."""

from engines.worker.backends.documents.runner import load

__all__ = ["load"]
