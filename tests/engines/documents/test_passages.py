"""Cutting and ranking passages, which needs no model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines import Document, Page
from engines.documents.index import Index, Search
from engines.documents.passages import estimate_tokens, split
from engines.documents.summary import asks_for_summary

FILLER = "The committee met again and noted the minutes of the last meeting."


def best(texts, question, earlier=""):
    pages = [Page(f"page {number}", text) for number, text in enumerate([*[FILLER] * 11, *texts], 1)]
    search = Search([Index(Document("a", pages))], question, earlier)
    return search.passages[search.ranking(None)[0]].text


@given(st.text("ab 1.\n語я-", max_size=400), st.integers(3, 40))
def test_passages_are_small_and_lose_nothing(text, tokens):
    passages = split(Document("a", [Page("page 1", text)]), tokens)
    assert "".join("".join(passage.text for passage in passages).split()) == "".join(text.split())
    assert all(0 < estimate_tokens(passage.text) <= tokens + 1 for passage in passages)


@pytest.mark.parametrize("title", ["", "sep=,", "Stock report,"])
def test_rows_of_a_table_keep_their_header_and_line_number(title):
    rows = "\n".join(f"item{number},{number}" for number in range(3, 60))
    for passage in split(Document("Stock.CSV", [Page("", f"{title}\nname,line\n{rows}")]), 40)[1:]:
        header, first, *_ = passage.text.splitlines()
        assert (header, passage.label) == ("name,line", f"line {first.split(',')[1]}")


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("Invoice 58317 was paid late.", "What about 58317?"),
        ("Mr MÜLLER resigned.", "Did muller stay?"),
        ("Two policies were adopted.", "Which policy?"),
        ("会议决定在上海建立新的工厂。", "工厂在哪里？"),
        ("Завод построили в Казани.", "Где заводы построят?"),
    ],
)
def test_words_are_found_in_any_form(text, question):
    assert best(["Invoice 58318 was paid.", text], question) == text


def test_a_page_can_be_asked_for_by_its_number():
    assert best(["Twelve", "See page 12."], "What is on page 12?") == "Twelve"


def test_a_table_of_contents_is_not_the_answer():
    answer = "Refunds are made within a month of the day when the goods come back."
    assert best(["Refunds . . . . . . . . 13", answer], "Refunds?") == answer


def test_a_follow_up_leans_on_the_question_before():
    texts = ["The mill was built in 1850.", "The bridge was built in 1901."]
    assert best(texts, "When was it built?", earlier="Who owns the bridge?") == texts[1]
    assert best(texts, "When was the mill built?", earlier="Who owns the bridge?") == texts[0]


@pytest.mark.parametrize(
    "question", ["", "Summarise", "summarize this in 3 bullets", "TL;DR?", "What is this paper about?", "请总结"]
)
def test_requests_for_a_summary(question):
    assert asks_for_summary(question)


@pytest.mark.parametrize(
    "question",
    [
        "Summarise the rules on pets.",
        "What does the summary say about tax?",
        "Where is her resume?",
        "Sum the totals.",
        "Summarise your last answer.",
    ],
)
def test_other_questions(question):
    assert not asks_for_summary(question)
