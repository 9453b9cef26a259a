"""Documents as parts of messages, on real chat and embedding models."""

from contextlib import closing

import pytest

from engines import (
    BadInput,
    Document,
    Message,
    Page,
    Progress,
    Quartet,
    Reply,
    Settings,
    TooLarge,
)
from engines.types.events import TokenCounts
from engines.types.requests import CountTokens, Generate
from tests.support import CHAT, greedy, wait_for_rest

NOTE = Document("note.txt", [Page("", "The door code is 4821.")], notice="Its second page was torn.")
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
    """A short context, and no embedding model."""
    with closing(Quartet(Settings(chat=(CHAT,), vision=None, speech=None, embedding=None, context=512))) as quartet:
        yield quartet


def test_a_short_document_goes_in_whole_and_is_read_once(quartet):
    turns = [Message("user", (NOTE, "What is the door code?"))]
    first = quartet.chat.reply(turns, greedy(16))
    assert "4821" in first.text
    assert (first.sources.whole, first.sources.notice) == (True, "note.txt: Its second page was torn.")
    second = quartet.chat.reply([*turns, first.message, Message("user", "Again?")], greedy(1))
    assert second.finished.cached_tokens >= first.finished.prompt_tokens


def test_a_long_document_gives_a_few_passages_beside_a_whole_short_one(quartet):
    sources = sources_of(quartet, Message("user", (NOTE, minutes(), "Who got 58317?")))
    assert not sources.whole
    assert {("note.txt", ""), ("minutes.pdf", "page 101")} < {(each.document, each.label) for each in sources.passages}
    assert f"{len(sources.passages) - 1} of 300 passages" in sources.notice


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


def test_a_summary_covers_every_page_and_goes_on_after_stop(small):
    document = minutes(count=30)
    for event in small.documents.summarise(document):
        if isinstance(event, Progress) and event.stage.startswith("Summarising part 2 of"):
            break
    wait_for_rest(small.chat.model().pid)
    reply = small.chat.reply([Message("user", (document, "Summarise this."))], greedy(8))
    notes = reply.sources.passages
    assert reply.text
    assert notes[0].label.startswith("page 1 to")
    assert notes[-1].label.endswith("page 30")


def test_documents_from_elsewhere_are_checked(quartet):
    with pytest.raises(BadInput, match="surrogate"):
        quartet.chat.stream([Message("user", (Document("a", [Page("", "\ud800")]),))])
    with pytest.raises(TooLarge, match="17 documents"):
        quartet.chat.stream([Message("user", tuple(Document(str(number), NOTE.pages) for number in range(17)))])
