"""Safetensors checkpoints to ggml formats, a tensor at a time and without torch."""
