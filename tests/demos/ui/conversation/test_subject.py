import pytest

from demos.ui.conversation.subject import Question, subject_of
from engines import Message

LEASE = {"name": "lease"}
SCAN = {"name": "scan", "is_picture": True}
RECEIPT = {"name": "receipt", "is_picture": True}
CAT = {"name": "cat", "is_picture": True, "mostly_text": False}
DOG = CAT | {"name": "dog"}


def asking_about(*attachments, **settings):
    turns = []
    for attachment in attachments:
        turns += [{"role": "user", "content": "?", "attachments": [attachment]}, {"role": "assistant", "content": "!"}]
    return Question.parse({"turns": [*turns, {"role": "user", "content": "So?"}], "settings": settings})


def names(attachments):
    return [attachment.name for attachment in attachments]


@pytest.mark.parametrize(
    ("question", "kinds", "given", "left_out"),
    [
        (asking_about(CAT, DOG), {"photograph"}, ["dog"], []),
        (asking_about(CAT, SCAN, compare=True), {"photograph", "print"}, ["cat", "scan"], []),
        (asking_about(LEASE, SCAN, RECEIPT), {"print"}, ["lease", "receipt"], []),
        (asking_about(LEASE, CAT), {"photograph"}, ["cat"], ["lease"]),
        (asking_about(CAT, LEASE), set(), ["lease"], ["cat"]),
    ],
)
def test_a_new_picture_replaces_the_last_and_other_files_are_kept_or_named(question, kinds, given, left_out):
    assert question.picture_kinds == kinds
    subject = subject_of(question, looks="photograph" in kinds)
    assert (names(subject.attachments), names(subject.left_out)) == (given, left_out)


def test_a_question_whose_answer_never_began_is_not_asked_again_but_its_file_stays():
    turns = [
        {"role": "user", "content": "Old", "attachments": [LEASE]},
        {"role": "assistant", "content": ""},
        {"role": "user", "content": "New"},
    ]
    subject = subject_of(Question.parse({"turns": turns, "settings": {}}), looks=False)
    assert subject.messages("", ["the lease"]) == [Message("user", ("the lease", "New"))]
