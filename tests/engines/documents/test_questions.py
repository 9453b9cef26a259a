"""What is guessed from a question's wording, which needs no model."""

import pytest

from engines import Document, Message, Page
from engines.documents.conversation import Conversation
from engines.documents.index import Index
from engines.documents.questions import asks_for_summary, how_to_answer
from engines.documents.receipts import labelled_line
from engines.documents.retrieval import Findings
from engines.documents.tables import needs_every_row

FILES = {
    "manual": Document("R-intro.pdf", [Page("page 1", "Text. " * 1000)]),
    "lease": Document("Lease 2031.docx", [Page("", "Rent")]),
    "rents": Document("rent_history.csv", [Page("", "Rents")]),
    "aldi": Document("receipt_aldi.jpg", [Page("", "8,83")], is_picture=True),
    "scan": Document("IMG_7.jpg", [Page("", "7,16")], is_picture=True),
    "cat": Document("IMG_8.jpg", [Page("", "")], mostly_text=False, is_picture=True),
    "dog": Document("IMG_9.jpg", [Page("", "")], mostly_text=False, is_picture=True),
}
ANSWERED_BY = {
    "How much is the rent?": "lease",
    "What is the date?": "lease",
    "What is the total on this receipt?": "manual",
}


def find(files, question, earlier):
    answering = FILES.get(ANSWERED_BY.get(question))
    relevance = {position: 9 if file == answering else -9 for position, file in files.items()}
    return Findings([], None, relevance, is_reranked=True, notice="")


@pytest.mark.parametrize(
    ("turns", "subject"),
    [
        (["manual lease scan: What is the total on this receipt?"], "scan"),
        (["manual lease aldi: How much is the rent?"], "lease"),
        (["manual lease aldi: What does r-intro.pdf say?"], "manual"),
        (["manual lease: What is in the PDF?"], "manual"),
        (["manual aldi: How much did I pay?"], "aldi"),
        (["lease rents: How much is the rent?"], "lease rents"),
        (["aldi: Hi", "scan: What did the receipt from Aldi come to?"], "aldi"),
        (["aldi: Hi", "scan: Compare them."], "aldi scan"),
        (["lease: Hi", "aldi: What is the date?"], "lease aldi"),
        (["lease: Hi", "aldi scan: Hi", ": How much is the rent?"], "lease"),
        (["lease: Hi", "cat: How much is the rent?"], "lease"),
        (["lease: Hi", "cat: Hi", ": How much is the rent?", ": Why?"], "lease"),
        (["lease: How much is the rent?", "cat: What is this?", ": Why?"], "cat"),
        (["cat: Hi", "lease: Hi", ": Who is in the photo?"], "cat"),
        (["cat: Hi", "dog: Describe this picture."], "dog"),
        (["cat: Hi", "lease: Hi", "dog: Which of these is larger?"], "cat dog"),
    ],
)
def test_a_question_is_about_the_files_that_it_names_or_that_answer_it(turns, subject):
    pairs = [turn.split(": ") for turn in turns]
    conversation = Conversation([Message("user", (*map(FILES.get, names.split()), text)) for names, text in pairs])
    assert [conversation.files[position] for position in conversation.subject(find)] == [
        *map(FILES.get, subject.split())
    ]


@pytest.mark.parametrize(
    "question",
    [
        *("", "Summarise", "summarize this in 3 bullets", "TL;DR?", "What is this paper about?", "请总结"),
        *("Summarise this in about 100 words", "Could you please give me a short overview of the report?"),
        *("What are the main points?", "Summarise the intro briefly.", "Fasse das Dokument kurz zusammen.", "Summary"),
        "Summarise R-intro.pdf for a child",
    ],
)
def test_requests_for_a_summary(question):
    assert asks_for_summary(question, [FILES["manual"]])


@pytest.mark.parametrize(
    "question",
    [
        *("Summarise the rules on pets.", "What does the summary say about tax?", "Where is her resume?"),
        *("Sum the totals.", "Summarise your last answer.", "Which tool gives an overview of disk usage?"),
        *("Give me an overview of disk usage.", "Summarise the penalties.", "Who wrote the summary?"),
        *("What is the summary function in R?", "What is the summary function for?"),
    ],
)
def test_other_questions(question):
    assert not asks_for_summary(question, [FILES["manual"]])


def test_a_long_request_is_judged_without_trying_every_way_to_split_it():
    assert not asks_for_summary("Summarise this" + " in a" * 300 + " (?)")


def test_only_a_bare_question_is_told_how_to_be_answered_and_in_its_own_language():
    assert how_to_answer("Who pays?").startswith("Answer")
    assert how_to_answer("Wer zahlt?").startswith("Antworte")
    assert not any(map(how_to_answer, ["Who pays? One word.", "How do I pay?", "Name the payer.", "Qui paie ?"]))


@pytest.mark.parametrize(
    ("question", "text", "line"),
    [
        (
            "What is the total on this receipt?",
            "Zwischensumme 4,00\nSUMME EUR 1.204,50\nBAR 5,00",
            "SUMME EUR 1.204,50",
        ),
        ("How much did I pay?", "zu zahlen | | 4,50\nSumme | 0,29 | 4,21", "zu zahlen | | 4,50"),
        ("What is the date?", "Bon 12.3\n09:12 03.05.2031", "09:12 03.05.2031"),
        ("What is the date?", "03.05.2031\nUmtausch bis 17.05.2031", None),
        ("What is the total of the drinks?", "SUMME 4,50", None),
    ],
)
def test_a_receipts_total_and_date_are_found_by_their_labels(question, text, line):
    found = labelled_line(question, Document("scan.jpg", [Page("", text)], is_picture=True), 0)
    assert (found and found.text) == line


@pytest.mark.parametrize(
    ("question", "last_row", "is_needed"),
    [
        ("What is the total amount?", "", True),
        ("How many orders came from Berlin?", "", True),
        ("Which order has the highest amount?", "", True),
        ("What is the total for Berlin?", "Total,,2000", True),
        ("What is the total amount?", "Total,,2000", False),
        ("What is the total amount of order 1043?", "", False),
        ("Where did order 1043 come from?", "", False),
    ],
)
def test_a_sum_needs_every_row_unless_one_row_has_it(question, last_row, is_needed):
    rows = "".join(f"{number},{'Berlin' if number % 9 else 'Bonn'},5\n" for number in range(1000, 1400))
    table = Document("orders.csv", [Page("", f"order,city,amount\n{rows}{last_row}")])
    assert needs_every_row(question, table, Index(table)) == is_needed
