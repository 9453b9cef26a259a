"""Which model answers. No model is loaded: each is given the description that loading would give it."""

import pytest

from engines import Document, Message, Quartet, Settings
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
    files = [Document(kind, (), mostly_text=kind == "print", is_picture=True) for kind in pictures]
    route = chat.route(name, messages=[Message("user", tuple(files))])
    assert (route.model.name, route.looks) == (answerer, looks)
    assert route.files == tuple(range(len(files)))


@pytest.mark.parametrize(
    ("choice", "looks", "files"),
    [
        ({"look": True}, True, (1,)),
        ({"look": True, "use_files": [0, 2]}, True, (0,)),
        ({"look": False}, False, (0, 1, 2)),
        ({"use_files": [0]}, True, (0,)),
        ({"use_files": [1, 2]}, False, (1, 2)),
    ],
)
def test_the_callers_own_choice_decides(choice, looks, files):
    cat = Document("cat.jpg", (), mostly_text=False, is_picture=True)
    attached = (cat, Document("scan.png", (), is_picture=True), Document("lease.pdf", ()))
    route = Quartet().chat.route(messages=[Message("user", (file, "Well?")) for file in attached], **choice)
    assert (route.looks, route.files) == (looks, files)
