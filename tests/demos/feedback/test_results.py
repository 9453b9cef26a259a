import json

import pytest

from app import main
from demos.feedback.results import results_of, training_pairs, wilson_interval
from demos.feedback.store import VoteStore
from engines import Settings


def rows(votes, title="Side by side"):
    return next(table.rows[1:] for table in results_of(votes, 0).tables if table.title == title)


@pytest.mark.parametrize(
    ("wins", "games", "ends"), [(5, 10, (0.2366, 0.7634)), (0, 20, (0, 0.1611)), (1, 1, (0.2065, 1))]
)
def test_the_interval_is_wilsons(wins, games, ends):
    assert wilson_interval(wins, games) == pytest.approx(ends, abs=1e-4)


def test_wins_count_for_the_model_on_whichever_side_it_stood(vote):
    votes = [vote("a"), vote("b", ("base", "tuned")), vote("a"), vote("b"), vote("tie"), vote("neither")]
    assert rows(votes) == [["tuned", "base", "no", "3", "1", "1", "1", "75%", "30% to 95%"]]


def test_a_vote_counts_once_and_is_no_longer_blind_once_changed(vote):
    changed = [vote("a", id="x", blind=True), vote("b", id="x", blind=True)]
    question = [{"role": "user", "content": "Again?"}]
    repeated = [vote(messages=question, blind=True, voter=voter) for voter in ("one", "one", "two")]
    assert [row[:5] for row in rows(changed + repeated)] == [
        ["base", "tuned", "no", "1", "0"],
        ["tuned", "base", "yes", "2", "0"],
    ]
    thumbs = [vote(choice, ["tuned"], id=name) for choice, name in [("up", "x"), ("", "x"), ("up", "y"), ("down", "y")]]
    assert rows(thumbs, "Thumbs") == [["tuned", "0", "1", "0%", "0% to 79%"]]


def test_only_a_win_between_two_different_texts_is_a_pair(vote):
    unusable = [
        vote("tie"),
        vote("up", ["tuned"]),
        vote(texts=("Same", "Same")),
        vote(texts=(None, None), messages=None),
    ]
    assert list(map(json.loads, training_pairs([vote("b"), *unusable]))) == [
        {
            "prompt": [{"role": "user", "content": "Is it 4?"}],
            "chosen": [{"role": "assistant", "content": "No"}],
            "rejected": [{"role": "assistant", "content": "Yes"}],
        }
    ]


def test_the_command_prints_a_comment_as_text_and_writes_the_pairs(vote, tmp_path, capsys):
    store = VoteStore(Settings(feedback=str(tmp_path)))
    store.add(vote(), "here")
    store.add(vote("down", ["base"], comment="\x1b[2JFaux\u2028très\n"), "here")
    main(["feedback", "--feedback", str(tmp_path), "--pairs", str(tmp_path / "pairs.jsonl")])
    assert r"\x1b[2JFaux\u2028très\n" in capsys.readouterr().out
    assert json.loads((tmp_path / "pairs.jsonl").read_text())["chosen"][0]["content"] == "Yes"
