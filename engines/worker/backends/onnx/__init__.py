"""Decoder graphs on ONNX Runtime: ChatGLM-6B, and the exports of optimum, transformers.js and onnxruntime-genai."""

from engines.worker.backends.onnx.loading import load, uses_gpu

__all__ = ["load", "uses_gpu"]
