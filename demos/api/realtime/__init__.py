"""/v1/realtime: OpenAI's protocol for a spoken conversation. docs/talk.md is its reference."""

from demos.api.realtime.session import realtime_error, serve

__all__ = ["realtime_error", "serve"]
