"""The vision tab: a conversation about pictures."""

import io
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image
from starlette.concurrency import run_in_threadpool

from demos.ui.answers import report_html
from demos.ui.markup import answer_markdown, inert
from demos.ui.runs import Run, Runs
from demos.ui.status import model_status
from demos.ui.widgets import (
    BUSY,
    EXAMPLE_FILES,
    IDLE,
    PRIVATE_EVENT,
    Form,
    Updates,
    conversation_view,
    facts_html,
    progress_html,
)
from demos.web.uploads import save_download
from engines import BadInput, Detail, Message, Picture, Progress, Quartet, QuartetError, Reply, Sampling

EXAMPLES = {
    "cat.jpg": "What animal is this?",
    "rocket.jpg": "Describe this picture in one sentence.",
    "receipt.png": "What is the total on this receipt?",
}
DEFAULT_QUESTION = "Describe this picture."
MAX_TOKENS = 384
PREVIEW_EDGE = 640
DETAILS = [("Auto", "auto"), ("Quick", "low"), ("Close", "high")]
# Runs in the browser on every key press, so that the server hears only of a change of files.
FILE_LIST = "box => (box?.files ?? []).map(file => file.path).join()"


@dataclass(frozen=True)
class Exchange:
    question: str
    files: tuple[str, ...]
    detail: Detail
    previews: tuple[str, ...] = ()
    answer: str = ""


def build(quartet: Quartet) -> None:
    _Tab(quartet)


class _Tab:
    def __init__(self, quartet: Quartet) -> None:
        self.vision, self.limits, self.runs = quartet.vision, quartet.settings.limits, Runs()
        self.sampling = Sampling(max_tokens=min(MAX_TOKENS, self.limits.output_tokens))
        self.history = gr.State(())
        model_status(self.vision.model)
        with gr.Row(elem_id="vision"):
            with gr.Column(scale=5, min_width=320):
                examples: list[Any] = [
                    {"text": text, "files": [str(EXAMPLE_FILES / name)]} for name, text in EXAMPLES.items()
                ]
                self.view = conversation_view("Add a picture and ask about it, or try an example.", examples)
                self.box = gr.MultimodalTextbox(
                    label="Question",
                    show_label=False,
                    placeholder="Attach or paste pictures, and ask",
                    file_count="multiple",
                    max_plain_text_length=self.limits.text_chars,
                )
                self.report = gr.HTML()
            with gr.Column(scale=2, min_width=280):
                hint = "Auto is quick for photographs, and looks closely at small print."
                self.detail = gr.Radio(DETAILS, value="auto", label="Detail", info=hint)
                self.closer = gr.Button("Look closer", interactive=False)
                with gr.Accordion("Use the webcam", open=False):
                    self.webcam = gr.Image(sources=["webcam"], type="filepath", image_mode=None, show_label=False)
        self._connect()

    def _connect(self) -> None:
        form: set[Any] = {self.history, self.box, self.detail}
        outputs = [self.history, self.view, self.box, self.report, self.closer]
        self.box.submit(self.send, form, outputs, **PRIVATE_EVENT)
        self.view.example_select(self.send_example, form, outputs, **PRIVATE_EVENT)
        self.closer.click(self.look_closer, form, outputs, **PRIVATE_EVENT)
        self.view.clear(lambda: self._show(()), None, outputs, **PRIVATE_EVENT)
        self.box.stop(self.runs.stop, **PRIVATE_EVENT)
        self.webcam.input(_attach, [self.webcam, self.box], [self.webcam, self.box], **PRIVATE_EVENT)
        with gr.Group(visible=False):
            attached, trigger = gr.Textbox(), gr.Button()
            arguments = [gr.File(label="image"), gr.Textbox(DEFAULT_QUESTION), gr.Textbox("auto")]
            trigger.click(self.ask, arguments, gr.Textbox(label="answer"), api_name="vision")
        self.box.change(None, self.box, attached, js=FILE_LIST, **PRIVATE_EVENT)
        attached.change(self.prepare, [self.box, self.detail], self.report, trigger_mode="multiple", **PRIVATE_EVENT)

    async def ask(self, image: str, question: str, detail: Detail, request: gr.Request) -> AsyncIterator[str]:
        """Answer a question about an image. `detail` is auto, low or high."""
        with self.runs.begin(request) as run:
            messages, _ = await run_in_threadpool(
                self._messages, [Exchange(question, (image,) if image else (), detail)]
            )
            reply = Reply()
            async for events in run.follow(self.vision.stream(messages, self.sampling, visitor=run.visitor)):
                yield reply.add(events).text

    async def prepare(self, box: Form | None, detail: Detail, request: gr.Request) -> AsyncIterator[Any]:
        """Start encoding at upload, while the visitor is still typing."""
        yield gr.skip()
        with self.runs.begin(request) as run:
            if pictures := await run_in_threadpool(self._pictures, (box or {}).get("files", []), detail):
                async for events in run.follow(self.vision.prepare(pictures, visitor=run.visitor)):
                    if isinstance(last := events[-1], Progress):
                        yield progress_html(last.stage, last.fraction)
                yield gr.skip() if run.stopped else facts_html(_used(pictures), "Ready for your question")

    async def send(self, form: Form, request: gr.Request) -> Updates:
        typed = form[self.box] or {}
        asked = Exchange(typed.get("text") or "", tuple(typed.get("files", [])), form[self.detail])
        async for update in self._answer([*form[self.history], asked], form, request, clear=True):
            yield update

    async def send_example(self, form: Form, request: gr.Request, event: gr.SelectData) -> Updates:
        # Only the place in the list is taken from the browser, never a path.
        name, question = list(EXAMPLES.items())[event.index]
        async for update in self._answer(
            [Exchange(question, (str(EXAMPLE_FILES / name),), form[self.detail])], form, request
        ):
            yield update

    async def look_closer(self, form: Form, request: gr.Request) -> Updates:
        """Ask the last question again, with the latest pictures in full detail."""
        history = list(form[self.history])
        for index in [index for index, exchange in enumerate(history) if exchange.files][-1:]:
            history[index] = replace(history[index], detail="high")
        async for update in self._answer(history, form, request):
            yield update

    async def _answer(
        self, history: list[Exchange], form: Form, request: gr.Request, *, clear: bool = False
    ) -> Updates:
        await self.runs.stop(request)  # the question takes over from `prepare`, whose tiles stay cached
        with self.runs.begin(request) as run:
            try:
                async for update in self._stream(history, run, clear):
                    yield update
            except QuartetError:
                box = IDLE | {"value": form[self.box]}
                yield self._show(form[self.history]) | {self.box: box}
                raise

    async def _stream(self, history: list[Exchange], run: Run, clear: bool) -> Updates:
        messages, latest = await run_in_threadpool(self._messages, history)
        *earlier, asked = history
        if asked.files and not asked.previews:
            asked = replace(asked, previews=await run_in_threadpool(_previews, latest))
        model, reply, used = self.vision.model(), Reply(), _used(latest)
        batches = run.follow(self.vision.stream(messages, self.sampling, trim=True, visitor=run.visitor))

        def now() -> Form:
            report = report_html(reply, model, used, stopped=run.stopped)
            return self._show((*earlier, replace(asked, answer=reply.text))) | {self.report: report}

        yield now() | {self.box: BUSY | ({"value": None} if clear else {})}
        async for events in batches:
            reply.add(events)
            yield now()
        yield now() | {
            self.box: dict(IDLE),
            self.closer: gr.update(interactive=any(picture.detail == "low" for picture in latest)),
        }

    def _messages(self, history: Sequence[Exchange]) -> tuple[list[Message], list[Picture]]:
        """The conversation, and its latest pictures. Past the limit on images, the oldest exchanges are left out."""
        kept = list(history)
        while len(kept) > 1 and sum(len(exchange.files) for exchange in kept) > self.limits.images:
            del kept[0]
        messages: list[Message] = []
        latest: list[Picture] = []
        for exchange in kept:
            pictures = self._pictures(exchange.files, exchange.detail)
            latest = pictures or latest
            question = exchange.question.strip() or DEFAULT_QUESTION
            messages += [Message("user", (*pictures, question)), Message("assistant", exchange.answer)]
        if not latest:
            raise BadInput("Attach a picture first.")
        return messages[:-1], latest

    def _pictures(self, files: Sequence[str], detail: Detail) -> list[Picture]:
        self.limits.check("images", len(files), "There are {} images")
        pictures = []
        for file in files:
            try:
                pictures.append(self.vision.load(file, detail))
            except BadInput as error:
                raise BadInput(f"{Path(file).name}: {error}") from None
        return pictures

    def _show(self, history: Sequence[Exchange]) -> Form:
        shown = []
        for exchange in history:
            pictures = [{"path": preview} for preview in exchange.previews]
            shown.append({"role": "user", "content": [*pictures, inert(exchange.question or DEFAULT_QUESTION)]})
            shown += [{"role": "assistant", "content": answer_markdown(exchange.answer)}] if exchange.answer else []
        closer = gr.update(interactive=False)
        return {self.history: tuple(history), self.view: shown, self.report: "", self.closer: closer}


def _previews(pictures: Sequence[Picture]) -> tuple[str, ...]:
    """What the model sees, in a format that every browser shows; HEIC and TIFF are not."""
    paths = []
    for picture in pictures:
        image, buffer = Image.fromarray(picture.pixels), io.BytesIO()
        image.thumbnail((PREVIEW_EDGE, PREVIEW_EDGE))
        image.save(buffer, "JPEG", quality=85)
        paths.append(str(save_download("picture.jpg", buffer.getvalue())))
    return tuple(paths)


def _used(pictures: Sequence[Picture]) -> str:
    return "Detail: " + ", ".join("close" if picture.detail == "high" else "quick" for picture in pictures)


def _attach(snapshot: str | None, box: Form | None) -> tuple[None, Form]:
    box = box or {}
    return None, {"text": box.get("text", ""), "files": [*box.get("files", []), *filter(None, [snapshot])]}
