"""No cache serves a visitor what another put there. Each test asks as Ann, as Bob at her address, and as Ann again."""

import io

import numpy as np
from PIL import Image

from engines import Document, Message, Page, Picture, Reply, Started, Steering
from engines.documents.retrieval import RERANKED
from tests.support import greedy

VISITORS = ("203.0.113.5#ann", "203.0.113.5#bob", "203.0.113.5#ann")
SECRET = "Please remember this for me. My door code is 481516."


def jobs_run(model, action):
    before = model.metrics.outcomes["done"]
    action()
    return model.metrics.outcomes["done"] - before


def finished(quartet, messages, visitor, **options):
    return Reply().add(quartet.chat.stream(messages, greedy(1, **options), visitor=visitor)).finished


def test_a_right_guess_at_a_prompt_finds_no_more_cached_than_a_wrong_one(quartet):
    ann, bob, _ = VISITORS
    told = finished(quartet, SECRET, ann)
    opening = finished(quartet, "Unrelated.", "192.0.2.1").cached_tokens
    assert 10 < opening < told.prompt_tokens - 15  # the template and the system prompt
    assert finished(quartet, SECRET, bob).cached_tokens == opening
    assert finished(quartet, SECRET, ann).cached_tokens == told.prompt_tokens - 1


def test_a_visitors_own_system_prompt_is_private_even_where_it_begins_like_the_owners(quartet):
    messages = [Message("system", f"You are a helpful assistant. {SECRET}"), Message("user", "Hello")]
    first, other, again = (finished(quartet, messages, f"{visitor}-system") for visitor in VISITORS)
    assert [first.cached_tokens, other.cached_tokens, again.cached_tokens] == [0, 0, first.prompt_tokens - 1]


def test_a_steered_prefix_is_private(quartet):
    steering = [Steering(np.ones(quartet.chat.model().describe().width), 3, 0.01)]
    first, other, again = (finished(quartet, SECRET, visitor, steering=steering) for visitor in VISITORS)
    assert [first.cached_tokens, other.cached_tokens, again.cached_tokens] == [0, 0, first.prompt_tokens - 1]


def test_encoded_tiles_are_private(quartet):
    picture = Picture(np.full((64, 64, 3), 77, np.uint8), "low")

    def tiles_encoded(visitor):
        with quartet.vision.stream([Message("user", (picture, "What?"))], visitor=visitor) as stream:
            return next(event.tiles_encoded for event in stream if isinstance(event, Started))

    assert list(map(tiles_encoded, VISITORS)) == [1, 1, 0]


def test_decoded_pictures_are_private(quartet):
    Image.new("RGB", (8, 8), "teal").save(file := io.BytesIO(), "PNG")
    first, other, again = (
        quartet.vision.read([(file.getvalue(), "low")], visitor=visitor).result(Picture) for visitor in VISITORS
    )
    assert first is again is not other


def test_read_documents_are_private(quartet):
    def reads(visitor):
        return jobs_run(quartet.pool.reader, lambda: list(quartet.documents.read(SECRET.encode(), visitor=visitor)))

    assert list(map(reads, VISITORS)) == [1, 1, 0]


def test_indexes_are_private(quartet):
    document = Document("diary.txt", [Page("", SECRET)] * (RERANKED + 1))  # fewer passages are not embedded

    def is_indexed_afresh(visitor):
        return bool(list(quartet.documents.prepare(document, visitor=visitor)))

    assert list(map(is_indexed_afresh, VISITORS)) == [True, True, False]
