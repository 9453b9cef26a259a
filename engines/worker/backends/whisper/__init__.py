"""Whisper on whisper.cpp, as a Recogniser for the speech pipeline."""

from engines.worker.backends.whisper.recogniser import load, uses_gpu

__all__ = ["load", "uses_gpu"]
