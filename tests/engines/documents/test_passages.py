"""Cutting and ranking passages, which needs no model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines import Document, Page
from engines.documents.index import Index, Search
from engines.documents.passages import estimate_tokens, sentences, split, whole_pages

FILLER = "The committee met again and noted the minutes of the last meeting."


def best(texts, question, earlier=""):
    pages = [Page(f"page {number}", text) for number, text in enumerate([*[FILLER] * 11, *texts], 1)]
    search = Search({0: Index(Document("a", pages))}, question, earlier)
    return search.passages[search.ranking(None)[0]].text


@given(st.text("ab 1.\n語я-", max_size=400), st.integers(3, 40))
def test_passages_are_small_and_lose_nothing(text, tokens):
    passages = split(Document("a", [Page("page 1", text)]), tokens)
    assert "".join("".join(passage.text for passage in passages).split()) == "".join(text.split())
    assert all(0 < estimate_tokens(passage.text) <= tokens + 1 for passage in passages)


@pytest.mark.parametrize("title", ["", "sep=,", "Stock report,"])
def test_rows_of_a_table_keep_their_header_and_line_number(title):
    rows = "\n".join(f"item{number},{number}" for number in range(3, 60))
    document = Document("Stock.CSV", [Page("", f"{title}\nname,line\n{rows}")])
    for passage in split(document, 40)[1:]:
        for row in (passage, *sentences(document, passage)):
            assert (row.header, row.label) == ("name,line", f"line {row.text.splitlines()[0].split(',')[1]}")


@given(st.text("aB 1.|\n語。", max_size=200))
def test_passages_and_sentences_are_as_the_file_has_them(text):
    document = Document("a", [Page("", "Title"), Page("", text)])
    passages = split(document, 20)
    found = [sentence for passage in passages for sentence in sentences(document, passage)]
    assert all(document.pages[each.page].text.startswith(each.text, each.start) for each in [*passages, *found])
    assert "".join("".join(sentence.text for sentence in found).split()) == "".join(document.text.split())


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. J. Smith paid 3.50, e.g. for tea.", "“Why?”", "Nobody knows."],
        ["Am 3. Oktober 1990 kam z. B. Prof. Weber.", "Es war 1990.", "Dann nicht."],
        ["The manuals that come with the program are written in the GNU\nTexinfo system, and\nconvert well."],
        ["Rent\n", "Tea. Green | 2.50\n", "milk | 1.45\n", "TOTAL 3.95"],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(expected):
    document = Document("a", [Page("", " ".join(expected))])
    [page] = whole_pages(document)
    assert [sentence.text for sentence in sentences(document, page)] == [text.strip() for text in expected]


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
