"""The guard for tabs in someone else's page, which that program launches itself.

It stands before the routes through which a tab is given work. The page's other routes are left as they are.
"""

from collections.abc import Sequence
from dataclasses import replace

import gradio as gr
from gradio.block_function import BlockFunction
from starlette.requests import Request

from demos.server.connections import manage_connections
from demos.server.gradio_routes import action_routes
from demos.server.guard import Guard
from engines import Settings


def guard_at_launch(page: gr.Blocks, settings: Settings, events: Sequence[BlockFunction]) -> None:
    """`events` are the tab's own. The page that is launched may be another, which has taken this one in."""

    async def at_launch() -> None:
        for host in gr.Blocks.get_instances():
            if host.is_running and host.has_launched and at_launch in host.extra_startup_events:
                _guard(host, settings, events)

    page.extra_startup_events.insert(0, at_launch)


def _guard(host: gr.Blocks, settings: Settings, events: Sequence[BlockFunction]) -> None:
    app = host.app
    if hasattr(app.state, "tab_events"):  # an earlier tab has put the guard there
        app.state.tab_events += events
        return
    app.state.tab_events = list(events)
    # Who may come in is up to the arguments of `launch`.
    settings = replace(settings, host=host.server_name, share=False, auth=None, api_key=None)
    gradio = app.router.middleware_stack
    routes = action_routes(gradio, settings.limits, _is_hosts_event)
    Guard(routes, settings, lambda: host.share_url, others=gradio).install(app)
    manage_connections(host.server)


def _is_hosts_event(request: Request, body: object) -> bool:
    """Whether a request names an event, and none of a tab's. The page's own events may go on taking URLs."""
    name = request.path_params.get("api_name")
    number = body.get("fn_index") if isinstance(body, dict) else None
    if "event_id" in request.path_params:  # more data for a running event, whatever the body says
        return False
    if number is not None and type(number) is not int:  # Gradio would make a number of it
        return False
    is_tabs = any(event.api_name == name or event._id == number for event in request.app.state.tab_events)
    return not is_tabs and (name, number) != (None, None)
