"""GGUF models on llama.cpp, with mtmd for pictures."""

from engines.worker.backends.llama.loading import load, uses_gpu

__all__ = ["load", "uses_gpu"]
