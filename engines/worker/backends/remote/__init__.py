"""A model on another server that speaks OpenAI's protocol: vLLM, SGLang, llama-server or Quartet."""

from engines.worker.backends.remote.runner import load

__all__ = ["load"]
