"""A program with tabs of its own, which test_own_tabs.py runs. Its first argument is `--port`."""

import sys
from pathlib import Path

import gradio as gr
import numpy as np

from demos.commands.serve import serve
from demos.embed import chat_tab
from demos.web.visitors import visitor_of
from engines import Quartet, Settings
from tests.support import CHAT


def files_tab(quartet):
    def measure(file, sizes):
        sizes = [*sizes, Path(file).stat().st_size]
        yield "Measuring", sizes
        yield f"Sizes: {sizes}", sizes

    Path("note.txt").write_text("Hello")
    file = gr.File(elem_id="file")
    sizes = gr.State([])
    gr.Button("Measure").click(measure, [file, sizes], [gr.Markdown(), sizes])
    gr.Examples(["note.txt"], file)


def media_tab(quartet):
    def describe(drawing):
        return f"Drawn: {drawing['composite'].shape[2]} channels"

    def count(sound, pieces):
        return f"Heard {min(pieces + 1, 3)} pieces", pieces + (sound[1].size > 0)

    editor = gr.ImageEditor(np.zeros((20, 20, 3), np.uint8))
    gr.Button("Describe").click(describe, editor, gr.Markdown())
    microphone = gr.Audio(sources="microphone", streaming=True)
    pieces = gr.State(0)
    microphone.stream(count, [microphone, pieces], [gr.Markdown(), pieces])


def question_tab(quartet):
    def answer(question, history, request: gr.Request):
        return quartet.chat.reply(question, model=question, visitor=visitor_of(request)).text

    gr.ChatInterface(answer, textbox=gr.Textbox(placeholder="Name a model"), analytics_enabled=False)


settings = Settings(chat=CHAT, tabs=["chat"], embedding=None, auth="me:secret", port=int(sys.argv[2]))
with Quartet(settings) as quartet:
    serve(quartet, {"Files": files_tab, "Media": media_tab, "Question": question_tab, "Chat": chat_tab})
