import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines import BadInput, Limits, TooLarge
from engines.media import text
from engines.media.text import parse_json

TRICKY = st.text('[]{},"\\é', max_size=6)
VALUES = st.recursive(
    TRICKY | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner), max_leaves=8
)


def depth_of(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


@given(VALUES, st.integers(1, 9))
def test_depth_is_measured_exactly_wherever_the_slices_end(value, slice_bytes):
    data = json.dumps([value]).encode()
    with patch.object(text, "SLICE_BYTES", slice_bytes):
        assert parse_json(data, Limits(json_depth=depth_of(value) + 1)) == [value]
        with pytest.raises(TooLarge, match="json_depth"):
            parse_json(data, Limits(json_depth=depth_of(value)))


def test_lists_count_as_values_and_are_refused_before_parsing():
    with pytest.raises(TooLarge, match="json_values"):
        parse_json("[" + "[[[[]]]]," * 30 + "this is no JSON", Limits(json_values=100))


def test_commas_in_a_text_are_no_values():
    assert parse_json(json.dumps("a," * 200), Limits(json_values=100)) == "a," * 200


@pytest.mark.parametrize("data", [b"]]", b'"\xff"', b"{"])
def test_bad_json_is_named(data):
    with pytest.raises(BadInput, match="not valid JSON"):
        parse_json(data, Limits())
