"""What chat apps and social sites show for a link to the page."""

import re
from html import escape

from gradio.route_utils import get_root_url
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demos.page.masthead import summary
from engines import Settings

# Gradio's template has these written in, ahead of any that `head` could add, and the first of each counts.
_GRADIO_TAGS = re.compile(rb'<meta\s+(?:property="og:|name="twitter:)[^>]*>\s*')


class LinkPreview:
    """ASGI middleware that puts the owner's title, description and logo in place of Gradio's tags."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or scope["path"].removeprefix(scope.get("root_path", "")) != "/":
            await self._app(scope, receive, send)
            return
        start: Message = {}

        async def rewriting(message: Message) -> None:
            """Gradio sends the page in one piece."""
            if message["type"] == "http.response.start":
                start.update(message)
            elif message["type"] == "http.response.body":
                page = _GRADIO_TAGS.sub(b"", message["body"]).replace(b"<style>", self._tags(scope) + b"<style>", 1)
                MutableHeaders(scope=start)["Content-Length"] = str(len(page))
                await send(start)
                await send({**message, "body": page})

        await self._app(scope, receive, rewriting)

    def _tags(self, scope: Scope) -> bytes:
        settings = self._settings
        properties = {"type": "website", "title": settings.title, "description": summary(settings)}
        if settings.logo and settings.logo.suffix.lower() != ".svg":  # previews show no SVG
            properties["image"] = get_root_url(Request(scope), "/", scope.get("root_path")) + "/favicon.ico"
        tags = [f'<meta property="og:{name}" content="{escape(text)}">' for name, text in properties.items() if text]
        return "".join([*tags, '<meta name="twitter:card" content="summary">']).encode()
