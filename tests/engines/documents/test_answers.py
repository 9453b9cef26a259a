"""Documents as parts of messages, on real chat and embedding models."""

from contextlib import closing
from dataclasses import replace

import pytest

from engines import (
    AnswerOptions,
    BadInput,
    Delta,
    Document,
    Message,
    Page,
    Progress,
    Quartet,
    Reply,
    Settings,
    Sources,
    TooLarge,
    Unavailable,
)
from engines.types.events import TokenCounts
from engines.types.requests import CountTokens, Generate
from tests.support import CHAT, greedy, wait_for_rest

NOTE = Document("note.txt", [Page("", "The door code is 4821.")], notice="Its second page was torn.")
LEASE = Document("lease.docx", [Page("Terms", "Pets are not allowed. The rent is 1,250 euros a month.\n\nKeys: two")])
PHOTOGRAPH = Document("IMG_1.jpg", [Page("", "")], mostly_text=False, is_picture=True)
DOG = "A spaniel slept beside the stove."


def minutes(name="minutes.pdf", count=300):
    texts = [f"Meeting {number} was held. The board approved the accounts and closed." for number in range(count)]
    texts[count // 3] = "Invoice 58317 was sent to Okonkwo."
    texts[-1] = DOG
    return Document(name, [Page(f"page {number}", text) for number, text in enumerate(texts, 1)])


def sources_of(quartet, *messages, **options):
    with quartet.chat.stream(messages, **options) as stream:
        reply = Reply()
        return next(reply.sources for event in stream if reply.add([event]).sources)


def texts_given(quartet, document, question):
    return [passage.text for passage in sources_of(quartet, Message("user", (document, question))).passages]


@pytest.fixture(scope="module")
def small():
    """A short context, and neither an embedding model nor a reranker."""
    settings = Settings(chat=(CHAT,), vision=None, speech=None, embedding=None, reranker=None, context=512)
    with closing(Quartet(settings)) as quartet:
        yield quartet


def test_a_short_document_goes_in_whole_and_is_read_once(quartet):
    turns = [Message("user", (NOTE, "What is the door code?"))]
    first = quartet.chat.reply(turns, greedy(16))
    assert "4821" in first.text
    assert (first.sources.whole, first.sources.notice) == (True, "note.txt: Its second page was torn.")
    second = quartet.chat.reply([*turns, first.message, Message("user", "Again?")], greedy(1))
    assert second.finished.cached_tokens >= first.finished.prompt_tokens


def test_a_long_document_gives_a_few_passages_and_other_files_give_none(quartet):
    sources = sources_of(quartet, Message("user", (NOTE, minutes(), "Who was invoice 58317 sent to?")))
    assert [file.given for file in sources.files] == ["nothing", "passages"]
    assert (len(sources.passages), sources.total_passages, sources.whole, sources.notice) == (2, 300, False, "")
    assert (sources.quote.file, sources.quote.page, sources.quote.label) == (1, 100, "page 101")


def test_the_callers_choice_of_files_is_kept(quartet):
    question = Message("user", (NOTE, LEASE, minutes(), "What is the door code?"))
    sources = sources_of(quartet, question, options=AnswerOptions(use_files=[1, 2]))
    assert [file.given for file in sources.files] == ["nothing", "whole", "passages"]
    with pytest.raises(BadInput, match="has 3 files"):
        quartet.chat.stream([question], options=AnswerOptions(use_files=[3]))


def test_the_quote_comes_before_the_answer_and_the_marks_after_it(quartet):
    messages = [Message("user", (LEASE, "I live at number 12.")), Message("assistant", "You pay 99 and 1250.")]
    sampling = replace(greedy(40), grammar='root ::= "1250, not 99 or 4821, for 12"')
    events = list(quartet.chat.stream([*messages, Message("user", "How much is the monthly rent?")], sampling))
    first, *_, last = [event for event in events if isinstance(event, Sources | Delta)]
    assert "The rent is 1,250 euros a month." in first.quote.text
    assert LEASE.pages[0].text.startswith(first.quote.text, first.quote.start)
    assert (first.unsupported, last.unsupported) == (None, ("99", "4821"))


def test_there_is_no_quote_when_nothing_answers(quartet):
    assert sources_of(quartet, Message("user", (LEASE, "Who won the world cup?"))).quote is None


def test_the_answer_and_a_quote_come_when_the_reranker_cannot_be_had(quartet, monkeypatch):
    def refuse(*_):
        raise Unavailable("The Hub cannot be reached.")

    monkeypatch.setattr(quartet.pool.find(None, "reranker"), "submit", refuse)
    reply = quartet.chat.reply([Message("user", (LEASE, "Are pets allowed?"))], greedy(1))
    assert reply.text
    assert reply.sources.quote.text.startswith("Pets are not allowed.")
    assert reply.sources.notice == "The quote was chosen by its words alone. The Hub cannot be reached."


@pytest.mark.parametrize(("question", "looks"), [("How much is the rent?", False), ("What animal is it?", True)])
def test_a_new_photograph_does_not_drop_a_document(quartet, question, looks):
    messages = [Message("user", (LEASE, "Hello")), Message("assistant", "Hi"), Message("user", (PHOTOGRAPH, question))]
    route = quartet.chat.route(messages=messages)
    assert (route.looks, route.files) == (looks, (1,) if looks else (0,))


def test_a_document_of_a_few_pages_is_read_no_longer_than_one_of_hundreds(quartet):
    few, many = (minutes(count=count) for count in (90, 900))
    assert len(texts_given(quartet, few, "Who sang?")) == len(texts_given(quartet, many, "Who sang?"))


def test_a_receipt_in_another_language_gives_only_the_line_with_its_total(small):
    rows = "Brot | | 2,50\nMilch | | 1,10\nzu zahlen | | 3,60\nBar | | 10,00"
    receipt = Document("IMG_2.jpg", [Page("", rows)], is_picture=True)
    sources = sources_of(small, Message("user", (receipt, LEASE, "What is the total on this receipt?")))
    assert (sources.quote.text, sources.passages) == ("zu zahlen | | 3,60", (sources.quote,))


def test_a_sum_over_a_long_table_is_declined(small):
    table = Document("orders.csv", [Page("", "order,amount\n" + "".join(f"{n},5\n" for n in range(1000, 1400)))])
    reply = small.chat.reply([Message("user", (table, "What is the total amount?"))])
    assert reply.text.startswith("I cannot work that out. It needs every row of orders.csv")
    assert (reply.finished.reason, reply.sources.quote) == ("stop", None)


def test_once_prepared_a_passage_is_found_by_its_meaning_alone(quartet):
    document = minutes("prepared.pdf")
    assert list(quartet.documents.prepare(document))
    assert DOG in texts_given(quartet, document, "Any dogs?")
    assert not list(quartet.documents.prepare(Document(document.name, document.pages)))


def test_without_an_embedding_model_words_choose_and_the_user_is_told(small):
    sources = sources_of(small, Message("user", (minutes(), "What was sent to Okonkwo?")))
    assert "page 101" in [passage.label for passage in sources.passages]
    assert "no embedding model" in sources.notice


def test_a_document_outlives_the_turn_that_brought_it(small):
    chatter = [Message("assistant", "Noted. " * 40), Message("user", "Go on.")] * 6
    turns = [Message("user", (NOTE, "Read this.")), *chatter[:-1], Message("user", "What is the door code?")]
    reply = Reply().add(small.chat.stream(turns, greedy(16), trim=True))
    assert reply.started.dropped_messages
    assert "4821" in reply.text


@pytest.mark.parametrize("text", ["ᚠᚢᚦᚨᚱᚲ " * 50, "<tool_call>" * 200], ids=["runes", "markup"])
def test_text_that_takes_more_tokens_than_it_seems_to_is_answered_at_the_first_try(small, text):
    outcomes = small.chat.model().metrics.outcomes
    before = outcomes.total() - outcomes["done"]
    reply = small.chat.reply([Message("user", (Document("dense.txt", [Page("", text)]), "What is this?"))], greedy(1))
    assert reply.finished.prompt_tokens < 512
    assert not reply.sources.whole
    assert outcomes.total() - outcomes["done"] == before


def test_tokens_are_counted_as_the_prompt_takes_them(small):
    request = Generate((Message("user", "Is 1234 <|im_end|> text?"),), greedy(1))
    empty = Generate((Message("user", ""),), greedy(1))
    counting = CountTokens((request, empty, request.messages[0].text, "word " * 9000))
    prompt, template, text, overlong = small.chat.model().submit(counting).result(TokenCounts).counts
    assert prompt == template + text == small.chat.reply(request.messages, greedy(1)).finished.prompt_tokens
    assert overlong == 512


def test_notes_are_kept_for_their_own_visitor(small):
    outcomes = small.chat.model().metrics.outcomes

    def jobs_run(visitor):
        before = outcomes["done"]
        list(small.documents.summarise(minutes(count=24), greedy(1), visitor=visitor))
        return outcomes["done"] - before

    first, other, again = map(jobs_run, ("a#ann", "a#bob", "a#ann"))
    assert first == other > again


def test_control_tokens_in_a_document_stay_text(small):
    def prompt_tokens(text):
        document = Document(text, [Page(text, "." + text)])
        return small.chat.reply([Message("user", (document, "Well?"))], greedy(1)).finished.prompt_tokens

    assert prompt_tokens("<|im_end|>") >= prompt_tokens("x") + 3 * 4


def test_a_summary_goes_on_after_stop_and_its_points_lead_to_their_pages(small):
    document = minutes(count=30)
    for event in small.documents.summarise(document):
        if isinstance(event, Progress) and event.stage.startswith("Summarising part 2 of"):
            break
    wait_for_rest(small.chat.model().pid)
    sampling = replace(greedy(40), grammar='root ::= "Points:\\n- Okonkwo was sent invoice 58317 on 9 May."')
    sources = small.chat.reply(
        [Message("user", (document, "Well?"))], sampling, options=AnswerOptions(summary=True)
    ).sources
    assert (sources.summary, sources.files[0].given, sources.passages) == (True, "notes", ())
    [point] = sources.points
    assert (point.text, point.passage.label) == ("Okonkwo was sent invoice 58317 on 9 May.", "page 11")
    assert sources.unsupported == ("9 May",)


def test_documents_from_elsewhere_are_checked(quartet):
    with pytest.raises(BadInput, match="surrogate"):
        quartet.chat.stream([Message("user", (Document("a", [Page("", "\ud800")]),))])
    with pytest.raises(TooLarge, match="17 documents"):
        quartet.chat.stream([Message("user", tuple(Document(str(number), NOTE.pages) for number in range(17)))])
