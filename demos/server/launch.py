"""Putting the page and the routes on a port, and saying who can reach them."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import gradio as gr
from gradio.http_server import INITIAL_PORT_VALUE as USUAL_PORT
from starlette.applications import Starlette
from starlette.middleware import Middleware

from demos.api import api_routes
from demos.page import LinkPreview, TabBuilders, build_page, login_message, theme_options
from demos.server.connections import close_connections, manage_connections
from demos.server.gradio_routes import action_routes, page_routes
from demos.server.guard import Guard
from demos.ui.widgets import ASSETS
from demos.web.access import accepts_login, is_locked, is_loopback
from demos.web.uploads import expiring_files, temporary_upload_folder
from engines import BadInput, Quartet, Settings, Unavailable
from engines.internal import MEGABYTE


@contextmanager
def serving(quartet: Quartet, tabs: TabBuilders | None = None) -> Iterator[None]:
    settings = quartet.settings
    # The guard decides which forwarding headers to believe; uvicorn would believe any that come from loopback.
    os.environ.setdefault("FORWARDED_ALLOW_IPS", "")
    with temporary_upload_folder() as folder:
        gr.set_static_paths([ASSETS, *_example_files(settings)])
        page = build_page(quartet, tabs)
        with expiring_files(folder, settings.limits.file_minutes * 60):
            try:
                _launch(page, quartet)
            except OSError:
                refusal = f"Cannot listen on {settings.host}:{settings.port or 7860}."
                raise Unavailable(f"{refusal} Is the port in use? Choose another with --port.") from None
            try:
                print(greeting(settings, str(page.local_url), page.share_url), flush=True)
                yield
            finally:
                close_connections(page.server)
                page.close(verbose=False)


def greeting(settings: Settings, local_url: str, share_url: str | None) -> str:
    lines = [f"Quartet is at {local_url} with its API at {local_url}v1. Each tab works once its model has loaded."]
    if settings.port is None and urlsplit(local_url).port != USUAL_PORT:
        lines.append(f"Port {USUAL_PORT} is busy. Browsers keep saved work by port, so work saved there is not shown.")
        lines.append("To see it, free that port and start Quartet again.")
    strangers = []
    if share_url:
        lines.append(f"Public link: {share_url}")
        strangers.append("has this link")
    elif settings.share:
        lines.append("The public link could not be made. Quartet goes on serving locally.")
    if not is_loopback(settings.host):
        lines.append(f"It listens on {settings.host}, where other computers can reach it.")
        strangers.append("can reach this port")
    if strangers and is_locked(settings):
        lines.append("Only people with the login or the key can use the page and the API, on this computer's CPU.")
    elif strangers:
        lines.append(f"ANYONE who {' or '.join(strangers)} can use the page and the API, on this computer's CPU.")
        lines.append("Start with --auth or --api-key to require a credential.")
    return "\n".join(lines)


def _example_files(settings: Settings) -> list[Path]:
    for file in settings.examples.files:
        if not file.is_file():
            raise BadInput(f"The example {file.name} does not exist. Its path counts from the config file's folder.")
    return [file.resolve() for file in settings.examples.files]


def _launch(page: gr.Blocks, quartet: Quartet) -> None:
    settings = quartet.settings

    @asynccontextmanager
    async def guarded(app: Starlette) -> AsyncIterator[None]:
        """Before the port opens."""
        app.state.own_server = True
        gradio = app.router.middleware_stack
        routes = [*api_routes(quartet), *page_routes(gradio), *action_routes(gradio, settings.limits)]
        Guard(routes, settings, lambda: page.share_url).install(app)
        yield

    async def watch_connections() -> None:
        manage_connections(page.server)

    page.extra_startup_events.append(watch_connections)
    if os.environ.get("SPACES_ZERO_GPU"):
        import spaces

        spaces.GPU(lambda: None)  # ZeroGPU starts no Space that lacks one. It is never called, so it uses no quota.
    page.launch(
        server_name=settings.host,
        server_port=settings.port,
        share=settings.share,
        auth=partial(accepts_login, settings) if is_locked(settings) else None,
        auth_message=login_message(settings),
        max_file_size=settings.limits.upload_mb * MEGABYTE,
        app_kwargs={"lifespan": guarded, "middleware": [Middleware(LinkPreview, settings)]},
        ssr_mode=False,  # its Node front end would not forward /v1
        num_workers=0,  # they would serve uploads on ports of their own, with no guard
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        mcp_server=False,
        pwa=False,
        state_session_capacity=2000,
        prevent_thread_lock=True,
        quiet=True,
        _frontend=False,  # else it gives up if a busy machine takes 3 seconds to serve the page
        **theme_options(settings),
    )
