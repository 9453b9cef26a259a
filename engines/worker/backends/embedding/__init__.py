"""Texts to vectors, by an encoder on llama.cpp or ONNX Runtime, or on a remote server."""

from engines.worker.backends.embedding.loading import load

__all__ = ["load"]
