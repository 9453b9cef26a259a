"""A text that cannot fit is refused after a bounded amount of encoding."""

import pytest

from engines import ContextOverflow
from engines.worker.generation.encoding import encode_bounded

CONTEXT = 2048


class Encoder:
    def __init__(self, chars_per_token):
        self.chars_per_token = chars_per_token
        self.chars_read = 0

    def __call__(self, text):
        self.chars_read += len(text)
        return [0] * (len(text) // self.chars_per_token)


@pytest.mark.parametrize(("chars_per_token", "cause"), [(4, "about 125,000 tokens"), (128, "500,000 characters")])
def test_a_far_too_long_text_is_refused_from_its_beginning(chars_per_token, cause):
    encode = Encoder(chars_per_token)
    with pytest.raises(ContextOverflow, match=cause):
        encode_bounded(" " * 500_000, encode, CONTEXT)
    assert encode.chars_read < 40_000


def test_a_text_of_long_tokens_may_fill_the_context():
    assert len(encode_bounded(" " * 16 * CONTEXT, Encoder(16), CONTEXT)) == CONTEXT
