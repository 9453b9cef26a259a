"""Whisper on whisper.cpp: find the speech, pack it into windows, encode each, and search for its words."""

from engines.worker.backends.whisper.runner import load, uses_gpu

__all__ = ["load", "uses_gpu"]
