"""Judging language models on their owner's prompts."""
