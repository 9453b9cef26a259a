"""A speaker model on ONNX Runtime: filter banks in, one vector for the voice out."""

from engines.worker.backends.speakers.embedder import load

__all__ = ["load"]
