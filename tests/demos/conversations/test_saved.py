import json
import re

import pytest

from demos.conversations.importing import page_records
from demos.conversations.saved import read_conversation
from engines import BadInput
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
        (version_2(attachments=[{"id": "f", "name": "a"}, {"id": "f", "name": "b"}]), "attachment needs an id"),
        (version_2(attachments=[{"name": "a", "picture": "https://example.com/a.jpg"}]), "attachments.0.picture"),
        ([{"role": "user"}], "Message 1 needs a role and text"),
        ("text", "no list of messages"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(saved, cause):
    with pytest.raises(BadInput, match=cause):
        read_conversation(saved)


def test_a_developer_message_is_the_system_prompt():
    conversation = read_conversation([{"role": "developer", "content": "Be kind."}, HELLO])
    assert conversation.settings.system == "Be kind."
    assert [message.content for message in conversation.messages] == ["Hello"]


def test_attachments_are_told_apart_by_their_content_and_not_by_a_files_ids():
    def stored_id(text, id_in_file):
        attachment = {"id": id_in_file, "name": "a.txt", "pages": [{"text": text}]}
        message = HELLO | {"attachments": [id_in_file], "given": [id_in_file]}
        records = page_records(version_2(messages=[message], attachments=[attachment]))
        [stored] = records["attachments"]
        [message] = records["conversation"]["messages"]
        assert message["attachments"] == message["given"] == [stored["id"]]
        return stored["id"]

    assert stored_id("One", "f1") == stored_id("One", "f2") != stored_id("Two", "f1")


def test_html_is_made_anew_and_a_verbatim_answer_has_none():
    answer = {"id": "b", "role": "assistant", "content": "*Hi*", "html": "<script>"}
    records = page_records(version_2(messages=[answer, answer | {"id": "c", "verbatim": True}]))
    assert [message.get("html") for message in records["conversation"]["messages"]] == ["<p><em>Hi</em></p>\n", None]
