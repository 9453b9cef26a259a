import pytest

from demos.ui.conversation.subject import Question, subject_of
from engines import Message

LEASE = {"name": "lease"}
CAT = {"name": "cat", "is_picture": True, "mostly_text": False}
DOG = CAT | {"name": "dog"}


def asking_about(*attachments):
    turns = []
    for attachment in attachments:
        turns += [{"role": "user", "content": "?", "attachments": [attachment]}, {"role": "assistant", "content": "!"}]
    return Question.parse({"turns": [*turns, {"role": "user", "content": "So?"}], "settings": {}})


def names(attachments):
    return [attachment.name for attachment in attachments]


@pytest.mark.parametrize(
    ("files", "looks", "given", "turns"),
    [([2], True, ["dog"], 3), ([2, 1], True, ["cat", "dog"], 5), ([0], False, ["lease"], 7)],
)
def test_a_model_gets_only_the_chosen_files_and_one_that_looks_no_earlier_turns(files, looks, given, turns):
    subject = subject_of(asking_about(LEASE, CAT, DOG), files, looks=looks)
    assert (names(subject.attachments), subject.positions, len(subject.turns)) == (given, sorted(files), turns)


def test_a_question_whose_answer_never_began_is_not_asked_again_but_its_file_stays():
    turns = [
        {"role": "user", "content": "Old", "attachments": [LEASE]},
        {"role": "assistant", "content": ""},
        {"role": "user", "content": "New"},
    ]
    subject = subject_of(Question.parse({"turns": turns, "settings": {}}), [0], looks=False)
    assert subject.messages("", ["the lease"]) == [Message("user", ("the lease", "New"))]
