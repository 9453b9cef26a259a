"""A Piper voice on ONNX Runtime. Only this package imports piper-tts, which is under the GPL and may be missing."""

from engines.worker.backends.piper.runner import load

__all__ = ["load"]
