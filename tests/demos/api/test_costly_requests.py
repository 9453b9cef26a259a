"""Requests that would cost far more to serve than to send. Each is refused by name."""

import base64
import io
import json

import httpx2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demos.web import base64_data
from engines import ContextOverflow, Experiment

HELLO = {"messages": [{"role": "user", "content": "Hi"}]}


def encoded(array, save=np.save):
    save(buffer := io.BytesIO(), array)
    return base64.b64encode(buffer.getvalue()).decode()


def saying(content):
    return {"messages": [{"role": "user", "content": content}]}


def rows_part(count):
    return {"type": "prompt_embeds", "data": encoded(np.zeros((count, 576), "i1"), np.savez_compressed)}


COSTLY = {
    "json_values": lambda: HELLO | {"metadata": [0] * 1_000_001},
    "lists, objects and keys": lambda: HELLO | {"metadata": [[[[[[]]]]]] * 250_000},
    "not a JPEG": lambda: saying([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]),
    "logit_bias has 6,000 entries": lambda: HELLO | {"logit_bias": dict.fromkeys(range(6000), 1)},
    "message_parts": lambda: saying(["a"] * 10_001),
    "beside its files": lambda: saying("a" * 20_000_000),
    "6,000 rows": lambda: saying([rows_part(3000)] * 2),
    "values together": lambda: HELLO | {"steering": [{"data": encoded(np.ones(30_000, "i1")), "layer": 1}] * 40},
}


@pytest.mark.parametrize("cause", COSTLY)
def test_refused_by_name(server, cause):
    response = httpx2.post(f"{server.url}/v1/chat/completions", content=json.dumps(COSTLY[cause]()), timeout=90)
    assert response.status_code in (400, 413)
    assert cause in response.json()["error"]["message"]


def test_gradios_events_take_fewer_values(server):
    response = httpx2.post(f"{server.url}/gradio_api/call/chat", json={"data": ["Hi", [0] * 30_000]})
    assert (response.status_code, "values" in response.text) == (413, True)


@pytest.mark.parametrize(("names", "formula"), [(["a", "b"], "noise(3000)"), (["a"] * 50, "noise(100)")])
def test_slots_are_added_up_before_any_is_surveyed(quartet, names, formula):
    experiment = Experiment("".join(f"{{{name}}}" for name in names), dict.fromkeys(names, formula))
    with pytest.raises(ContextOverflow, match="rows"):
        quartet.inject.fill(experiment).take()


@given(st.binary(max_size=40), st.integers(1, 9), st.sampled_from([base64.encodebytes, base64.urlsafe_b64encode]))
def test_base64_is_the_same_wherever_the_slices_end(data, slice_chars, encode):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(base64_data, "SLICE_CHARS", slice_chars)
        assert base64_data.from_base64(encode(data).decode().rstrip("="), "it") == data
        assert b"".join(base64_data.base64_slices(data)) == base64.b64encode(data)
