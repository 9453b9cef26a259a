"""The reader of documents: PDF, Word, text and pictures of text. It has no model file of its own."""

from engines.worker.backends.documents.runner import load

__all__ = ["load"]
