import json
import re

import pytest

from demos.ui.conversation import read_conversation
from demos.ui.conversation.answers import Question, prompt
from engines import BadInput, Message
from tests.support import ROOT

HELLO = {"id": "a", "role": "user", "content": "Hello"}


def version_2(**fields):
    return {"format": "quartet-chat", "version": 2, "messages": [HELLO]} | fields


def test_the_manuals_example_opens():
    [example] = re.findall(r"```json\n(.*?)```", (ROOT / "docs/chat.md").read_text(), re.DOTALL)
    conversation = read_conversation(json.loads(example))
    assert conversation.settings.system == "Be brief."
    assert [message.parent for message in conversation.messages] == [None, "q1", "q1"]


def test_version_1_keeps_every_turn_however_odd():
    turns = [("assistant", "It ends with </think>."), ("user", ""), ("user", "\ud83d"), ("system", "Be kind.")]
    conversation = read_conversation([{"role": role, "content": content} for role, content in turns])
    assert [message.content for message in conversation.messages] == ["It ends with </think>.", "", "?"]
    assert conversation.settings.system == "Be kind."
    assert conversation.leaf == conversation.messages[-1].id


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (version_2(version=3), "version 3"),
        (version_2(messages=[HELLO, HELLO]), "Message 2 needs an id of its own"),
        (version_2(messages=[HELLO | {"parent": "a"}]), "a parent that comes before it"),
        (version_2(messages=[HELLO | {"attachments": ["x"]}]), "attachment that the file does not hold"),
        (version_2(leaf="b"), "leaf"),
        (version_2(attachments=[{"name": "a", "picture": "https://example.com/a.jpg"}]), "attachments.0.picture"),
        ([{"role": "user"}], "Message 1 needs a role and text"),
        ("text", "no list of messages"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(saved, cause):
    with pytest.raises(BadInput, match=cause):
        read_conversation(saved)


def test_an_answer_that_never_began_leaves_no_two_questions_in_a_row():
    turns = [{"role": role, "content": text} for role, text in [("user", "One"), ("assistant", ""), ("user", "Two")]]
    assert prompt(Question.parse({"turns": turns, "settings": {}}), []) == [Message("user", "One\n\nTwo")]
