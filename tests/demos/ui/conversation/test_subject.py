import pytest

from demos.ui.conversation.answers import checked_against_print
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


def test_the_figures_of_a_model_that_looks_are_checked_against_the_print_and_not_its_own_earlier_words():
    receipt = {"name": "receipt", "is_picture": True, "pages": [{"text": "Summe 8,83"}]}
    turns = [
        {"role": "user", "content": "Total?", "attachments": [receipt]},
        {"role": "assistant", "content": "28.48"},
        {"role": "user", "content": "Is it over 10?"},
    ]
    subject = subject_of(Question.parse({"turns": turns, "settings": {}}), [0], looks=True)
    assert checked_against_print("8.83 or 28.48, so over 10.", subject).unsupported == ["28.48"]
