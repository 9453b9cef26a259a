import json

from hypothesis import given

from demos.ui.conversation import read_conversation
from engines import BadInput
from tests.support import ROOT
from tests.support.fuzzing import altered, fuzzed

ANSWER = {
    "id": "a",
    "parent": "q",
    "role": "assistant",
    "content": "Noon.",
    "sources": {"whole": False, "passages": [{"document": "note.txt", "label": "page 1", "text": "At noon."}]},
    "tokens": [{"text": "Noon", "probability": 0.5, "rivals": [["Ten", 0.1]]}],
}
SAVED = [
    json.loads((ROOT / "tests/released/stored/chat-export.json").read_text()),
    [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}, {"role": "assistant", "content": "<think>a"}],
    {
        "format": "quartet-chat",
        "version": 2,
        "settings": {"sampling": {"seed": 1}, "adaptation": {"label": "cats", "lora": [{"name": "cats"}]}},
        "attachments": [{"id": "n", "name": "note.txt", "pages": [{"text": "At noon."}]}],
        "messages": [{"id": "q", "role": "user", "content": "When?", "attachments": ["n"]}, ANSWER],
        "leaf": "a",
    },
]


@fuzzed
@given(altered(SAVED))
def test_a_chat_that_opens_can_be_saved_and_opened_again(value):
    try:
        conversation = read_conversation(value)
    except BadInput as refusal:
        assert str(refusal).encode()
        return
    saved = json.loads(conversation.model_dump_json())
    assert read_conversation({"format": "quartet-chat", "version": 2, **saved}).messages == conversation.messages
