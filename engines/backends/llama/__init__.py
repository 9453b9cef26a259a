"""GGUF models on llama.cpp, with mtmd for pictures."""

from engines.backends.llama.loading import load

__all__ = ["load"]
