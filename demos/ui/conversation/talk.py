"""Talk, on the server: a socket that finds the visitor's turns, and an answer that comes with its sound.

The socket only listens. The page asks and saves each question as it does a typed one.
"""

import base64
from collections.abc import AsyncIterator
from dataclasses import asdict
from functools import partial

from starlette.requests import Request
from starlette.websockets import WebSocket

from demos.conversations.markdown import answer_html
from demos.conversations.saved import Text
from demos.ui.conversation.answers import Frame
from demos.ui.conversation.subject import Question
from demos.ui.conversation.tab import ConversationTab
from demos.ui.conversation.voting import sealed_answer
from demos.ui.runs import Run
from demos.web.access import LOGIN
from demos.web.errors import HttpError
from demos.web.talk import LISTEN_ROUTE, SpokenAnswer, TalkSocket, timed_text
from demos.web.visitors import visitor_of
from demos.web.work import work_on
from engines import BadInput, Quartet, Sound
from engines.internal import RATE, Dismissed, Listener, PcmFormat, Resampler, TurnEnded, TurnEvent, parse_json

RATES = range(8000, 192_001)  # of a microphone
RECEIPT_SAMPLES = 2 * RATE  # with no speech, after which the page is told that it need not keep them
ANSWER_CHARS = 1000
FIRST_FRAME = 0.01  # seconds. The first clause waits for its frame.


async def prepare_talk(quartet: Quartet, request: Request) -> None:
    """Someone else's `launch()` makes its app after the block is built, so the socket's route is added here."""
    quartet.speech.model().start_if_due()
    quartet.voice.prepare()
    if not any(getattr(route, "path", None) == LISTEN_ROUTE for route in request.app.routes):
        request.app.router.add_websocket_route(LISTEN_ROUTE, partial(_listen, quartet))


async def answer_aloud(quartet: Quartet, tab: ConversationTab, question: Question, run: Run) -> AsyncIterator[Frame]:
    """The frames of `answer`, with sounds among them: `pcm` in base64, and its `words` with their times."""
    written = 0
    seconds = 0.0

    def new_text(frame: Frame) -> str:
        nonlocal written
        text: str = frame.get("content", "")[written:]
        written += len(text)
        return text

    run.first_frame = FIRST_FRAME
    frames = sealed_answer(quartet, tab, question, run)
    spoken = SpokenAnswer(frames, new_text, quartet.voice.narrate(visitor=run.visitor))
    try:
        async for update in spoken:
            if isinstance(update, Sound):
                yield {"pcm": base64.b64encode(update.pcm).decode(), "words": timed_text(update, seconds)}
                seconds += update.seconds
            else:
                yield update
    finally:
        spoken.cancel()


def render(quartet: Quartet, text: Text) -> str:
    """The HTML of an answer that the page has cut back to what was spoken."""
    quartet.settings.limits.check("text_chars", len(text), "The answer has {} characters")
    return answer_html(text)


async def _listen(quartet: Quartet, socket: WebSocket) -> None:
    await LOGIN.check(quartet.settings, socket)  # an app that is mounted in another has no guard
    rate = socket.query_params.get("rate", "")[:10]
    if not rate.isdecimal() or int(rate) not in RATES:
        raise BadInput(f"rate must be from {RATES[0]} to {RATES[-1]}.")
    await _Listening(quartet, socket, int(rate)).run()


class _Listening:
    """The page sends 16-bit audio, with the microphone and the speakers as its two channels. Between that it sends
    JSON: the words of the answer around the place that it is playing, or null while there is no answer.

    It is sent the listener's events. One with `done` says up to which second the audio will not be needed again.
    """

    def __init__(self, quartet: Quartet, socket: WebSocket, rate: int) -> None:
        self._limits = quartet.settings.limits
        self._socket = TalkSocket(socket)
        self._listener = Listener(quartet.speech, self._limits, visitor_of(socket), self._on_turn)
        self._resampler = Resampler(PcmFormat(rate, channels=2), RATE)
        self._done = 0  # samples
        self._last_active = 0

    async def run(self) -> None:
        await self._socket.serve(self._listener, self._receive)

    async def _receive(self, message: str | bytes) -> None:
        turns = self._listener.turns
        if isinstance(message, str):
            text = parse_json(message[: 12 * ANSWER_CHARS], self._limits)  # an escaped character takes up to 12
            turns.answer = text[:ANSWER_CHARS] if isinstance(text, str) else None
            return
        microphone, speakers = await work_on(len(message), lambda: self._resampler(message))
        await self._listener.hear(microphone, speakers)
        if turns.utterance or turns.answer is not None:
            self._last_active = turns.position
        if turns.position - self._last_active > self._limits.socket_idle_seconds * RATE:
            raise HttpError(408, f"Nothing was said for {self._limits.socket_idle_seconds} seconds, so Talk has ended.")
        if turns.earliest_start - self._done >= RECEIPT_SAMPLES:
            self._done = turns.earliest_start
            self._socket.send({"type": "Quiet", "done": self._done / RATE})

    def _on_turn(self, event: TurnEvent) -> None:
        if isinstance(event, TurnEnded) and event.error:
            raise event.error  # the page says why, and sends the turn again if that may help
        done = {"done": event.end / RATE} if isinstance(event, TurnEnded | Dismissed) else {}
        self._socket.send({"type": type(event).__name__, **asdict(event), **done})
