"""Encoders on llama.cpp or ONNX Runtime: texts to vectors, and pairs of texts to scores."""

from engines.worker.backends.embedding.loading import load

__all__ = ["load"]
