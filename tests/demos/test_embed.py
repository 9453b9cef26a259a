"""Tabs in someone else's page. tests/deploy/test_install.py uses such a page in a browser."""

import gradio as gr
import pytest

from demos.embed import chat_tab, lab_tab, speech_tab, vision_tab
from engines import BadInput, Quartet, Settings


def test_the_tabs_events_run_side_by_side_and_the_owners_keep_their_limit(quartet):
    with gr.Blocks(analytics_enabled=False) as page:
        gr.Button().click(lambda: None, api_name="own")
        for add in (chat_tab, speech_tab, vision_tab, lab_tab):
            add(quartet)
    limits = {event.api_name: event.concurrency_limit for event in page.fns.values()}
    assert limits["own"] == "default"
    assert [limits[name] for name in ("chat", "transcribe", "vision", "inject")] == [None] * 4


def test_a_tab_with_no_model_is_refused():
    with gr.Blocks(analytics_enabled=False), pytest.raises(BadInput, match="no speech tab"):
        speech_tab(Quartet(Settings(speech=None)))
