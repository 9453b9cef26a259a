"""Live captions on the page: the server's end of assets/js/microphone.js.

Gradio's streaming Audio will not do. It throws if Record is pressed before its encoder has downloaded, drops
what is said while the server is busy, and uploads its pieces in no fixed order.
"""

import base64
import secrets
from collections.abc import Callable
from typing import Any

import gradio as gr
from cachetools import TTLCache
from gradio.events import Dependency
from starlette.concurrency import run_in_threadpool

from demos.speech import view
from demos.speech.controls import Controls
from demos.speech.panel import Panel
from demos.ui.runs import shown_errors
from demos.ui.widgets import PRIVATE_EVENT, Form, current_page, scripted_html
from demos.web.visitors import visitor_of
from engines import BadInput, Captions, Quartet, QuartetError

SHOWN_SEGMENTS = 50  # while captions run, so that an update costs the same after an hour
MOST_KEPT = 500

MICROPHONE = """
<button type="button">Start captions</button>
<meter aria-label="Microphone level" hidden></meter>
<p class="notice failed" role="alert" hidden></p>
"""
STOP = "() => { document.dispatchEvent(new Event('captions-stop')); }"
ANSWER = "() => { document.dispatchEvent(new CustomEvent('captions-answered', { detail: %s })); }"
# Gradio reloads the page, with a new session, after any break in the connection. The ticket outlives that.
KEEP_TICKET = "(ticket) => { sessionStorage.setItem('quartet.captions', ticket); }"
KEPT_TICKET = "() => sessionStorage.getItem('quartet.captions') ?? ''"


class LiveCaptions:
    def __init__(self, quartet: Quartet) -> None:
        self._speech, self._limits = quartet.speech, quartet.settings.limits
        # By ticket. Only the event loop's thread touches it.
        self._running: TTLCache[str, Captions] = TTLCache(MOST_KEPT, self._limits.file_minutes * 60)
        self.ticket = gr.Textbox("", visible=False)
        self.microphone = scripted_html("microphone.js", "live", html_template=MICROPHONE)

    def connect(self, controls: Controls, panel: Panel) -> None:
        self._controls, self._panel = controls, panel
        begun = _answer(self.microphone.start_recording, self._begin, controls.inputs, [self.ticket, *panel.outputs])
        begun.success(None, self.ticket, js=KEEP_TICKET, **PRIVATE_EVENT)
        _answer(self.microphone.input, self._hear, self.ticket, panel.lines)
        _answer(self.microphone.stop_recording, self._end, self.ticket, panel.outputs)
        current_page().load(self._recover, self.ticket, panel.outputs, js=KEPT_TICKET, **PRIVATE_EVENT)

    def check_ended(self, form: Form) -> None:
        """The panel holds one transcript, and captions cannot be had again."""
        if form[self.ticket] in self._running:
            raise BadInput("Live captions are running. Stop them, and then press Transcribe.")

    async def _begin(self, form: Form, request: gr.Request) -> Form:
        with shown_errors():
            options, ticket = self._controls.options(form), secrets.token_urlsafe()
        self._running[ticket] = Captions(self._speech, self._limits, options, visitor_of(request.request))
        return self._panel.cleared() | {self.ticket: ticket, self._panel.lines: view.tentative_html("")}

    async def _hear(self, ticket: str, event: gr.EventData) -> str:
        with shown_errors():
            if not (captions := self._running.get(ticket)):
                raise BadInput("The server no longer has these captions. Start them again.")
            self._running[ticket] = captions  # renews their time
            await run_in_threadpool(captions.hear, *_piece(event))
        return view.segments_html(captions.settled.segments[-SHOWN_SEGMENTS:]) + view.tentative_html(captions.tentative)

    async def _end(self, ticket: str) -> Form:
        captions = self._running.pop(ticket, None)
        return await run_in_threadpool(self._finish, captions) if captions else gr.skip()

    async def _recover(self, ticket: str) -> Form:
        if ticket in self._running:
            gr.Info("Live captions ended when the page reloaded. Their transcript is in the Speech tab.")
        return await self._end(ticket)

    def _finish(self, captions: Captions) -> Form:
        fact = ""
        try:
            captions.finish()
        except QuartetError as error:
            fact = f"The last words are missing. {error}"
        return self._panel.done(captions.settled, "captions", fact, translated=captions.options.translate)


def _answer(event: Callable[..., Dependency], handler: Callable[..., Any], inputs: Any, outputs: Any) -> Dependency:
    """The script waits to hear how each event went. It repeats one that failed, and only then sends the next."""
    handled = event(handler, inputs, outputs, trigger_mode="multiple", **PRIVATE_EVENT)
    handled.success(None, js=ANSWER % "true", **PRIVATE_EVENT)
    handled.failure(None, js=ANSWER % "false", **PRIVATE_EVENT)
    return handled


def _piece(event: gr.EventData) -> tuple[int, bytes]:
    """The number of a piece of audio, counted from 0, and its WAV file."""
    try:
        return int(event.number), base64.b64decode(event.wav)
    except (AttributeError, OverflowError, TypeError, ValueError):
        raise BadInput("A piece of audio needs a `number`, and a `wav` file in base64.") from None
