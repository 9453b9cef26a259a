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


FRENCH = ["Il est parti très tôt.", "Où ça ?", "À la gare.", "Déjà ?", "Oui, hélas."]
SUBTITLES = "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{line}\n\n" for n, line in enumerate(FRENCH, 1))
TYPED = {
    "a short text": ("utf-8", "2×3"),
    "a mark at the start": ("utf-8-sig", "2×3"),
    "nothing": ("utf-8", ""),
    "a late accent": ("utf-8", "plain words\n" * 30_000 + "café"),
    "a coloured log": ("utf-8", "\x1b[31mERROR\x1b[0m échec\n" * 20),
    "subtitles": ("cp1252", SUBTITLES),
    "German": ("cp1252", "Artikel;Größe;Preis\nMütze;M;12,50 €\n"),
    "Polish": ("cp1250", "Towar;Ilość;Cena\nMąka;2;4,50 zł\n"),
    "Russian": ("cp1251", "Товар;Цена\nХлеб;45\nМолоко;80\n"),
    "Japanese": ("cp932", "品名,数量\nりんご,12\nみかん,30\n"),
    "Notepad's Unicode": ("utf-16", "Crème\t£2.50\n"),
}


@pytest.mark.parametrize(("encoding", "typed"), TYPED.values(), ids=TYPED)
def test_a_text_file_is_read_as_it_was_typed(encoding, typed):
    assert text.decode_text(typed.replace("\n", "\r\n").encode(encoding)) == typed


def test_a_binary_file_is_no_text():
    with pytest.raises(BadInput, match="not text"):
        text.decode_text(bytes(range(256)))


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
