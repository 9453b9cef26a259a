"""Anthropic's /v1/messages and /v1/messages/count_tokens."""

from demos.api.anthropic.request import MessagesBody
from demos.api.anthropic.routes import count_tokens, create

__all__ = ["MessagesBody", "count_tokens", "create"]
