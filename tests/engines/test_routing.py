"""Which model answers. No model is loaded: each is given the description that loading would give it."""

import pytest

from engines import Quartet, Settings
from engines.internal import Capability, ModelInfo

READS = ModelInfo("llama")
SEES = ModelInfo("llama", frozenset({Capability.IMAGES}))
BASE = ModelInfo("llama", base_model=True)


@pytest.mark.parametrize(
    ("first", "vision", "name", "pictures", "answerer", "looks"),
    [
        (READS, "a/eyes", None, [], "a/first", False),
        (READS, "a/eyes", "a/second", ["print"], "a/second", False),
        (READS, "a/eyes", "chat", ["print", "photograph"], "a/eyes", True),
        (BASE, "a/eyes", "chat", ["print"], "a/eyes", True),
        (SEES, "a/eyes", "chat", ["photograph"], "a/first", True),
        (SEES, "a/eyes", None, ["photograph"], "a/eyes", True),
        (SEES, None, None, ["photograph"], "a/first", True),
        (READS, None, "chat", ["photograph"], "a/first", False),
        (READS, "a/eyes", "vision", ["print"], "a/eyes", True),
    ],
)
def test_print_is_read_and_a_photograph_is_looked_at(first, vision, name, pictures, answerer, looks):
    chat = Quartet(Settings(chat=("a/first", "a/second"), vision=vision)).chat
    chat.model().info = first
    route = chat.route(name, pictures)
    assert (route.model.name, route.looks) == (answerer, looks)
