"""Putting the page and the routes on a port, and saying who can reach them."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path

import gradio as gr
from engines.internal import MEGABYTE
from starlette.applications import Starlette
from starlette.middleware import Middleware

from demos.api import routes
from demos.page import build_page, login_message, theme_options
from demos.server.guard import Guard
from demos.server.sites import SiteGuard
from demos.ui.widgets import ASSETS
from demos.web.access import accepts_login, is_locked
from demos.web.uploads import temporary_uploads
from engines import BadInput, Quartet, Settings, Unavailable


@contextmanager
def serving(quartet: Quartet) -> Iterator[None]:
    settings = quartet.settings
    # The guard decides which forwarding headers to believe; uvicorn would believe any that come from loopback.
    os.environ.setdefault("FORWARDED_ALLOW_IPS", "")
    with temporary_uploads(settings.limits.file_minutes * 60):
        gr.set_static_paths([ASSETS, *_example_files(settings)])
        page = build_page(quartet)
        try:
            _launch(page, quartet)
        except OSError:
            where = f"{settings.host}:{settings.port or 7860}"
            raise Unavailable(f"Cannot listen on {where}. Is the port in use? Choose another with --port.") from None
        print(greeting(settings, str(page.local_url), page.share_url), flush=True)
        yield


def greeting(settings: Settings, local_url: str, share_url: str | None) -> str:
    lines = [f"Quartet is at {local_url} with its API at {local_url}v1. Each tab works once its model has loaded."]
    if share_url:
        who = "Only people with the login or the key can" if is_locked(settings) else "ANYONE who has this link can"
        lines.append(f"Public link: {share_url}\n{who} use the page and the API, on this computer's CPU.")
        if not is_locked(settings):
            lines.append("Start with --auth or --api-key to require a credential.")
    elif settings.share:
        lines.append("The public link could not be made. Quartet goes on serving locally.")
    return "\n".join(lines)


def _example_files(settings: Settings) -> list[Path]:
    for file in settings.examples.files:
        if not file.is_file():
            raise BadInput(f"The example {file.name} does not exist. Its path counts from the config file's folder.")
    return [file.resolve() for file in settings.examples.files]


def _launch(page: gr.Blocks, quartet: Quartet) -> None:
    settings = quartet.settings

    @asynccontextmanager
    async def guard_sites(app: Starlette) -> AsyncIterator[None]:
        """Middleware given to `launch` goes inside Gradio's own. This goes around it, before the port opens."""
        assert app.middleware_stack
        app.middleware_stack = SiteGuard(app.middleware_stack, settings, lambda: page.share_url)
        yield

    page.launch(
        server_name=settings.host,
        server_port=settings.port,
        share=settings.share,
        auth=partial(accepts_login, settings) if is_locked(settings) else None,
        auth_message=login_message(settings),
        max_file_size=settings.limits.upload_mb * MEGABYTE,
        app_kwargs={"routes": routes(quartet), "middleware": [Middleware(Guard, settings)], "lifespan": guard_sites},
        ssr_mode=False,  # its Node front end would not forward /v1
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        mcp_server=False,
        pwa=False,
        state_session_capacity=2000,
        prevent_thread_lock=True,
        quiet=True,
        **theme_options(settings),
    )
