from hypothesis import given
from hypothesis import strategies as st

from engines.worker.backends.onnx.chatglm import TidyStream
from engines.worker.generation.output.text_stream import TextStream

texts = st.text("ab 한🙂", max_size=20)
cuts = st.lists(st.integers(0, 80), max_size=12).map(sorted)


def streamed(stream, text, places):
    data, out = text.encode(), ""
    for start, end in zip([0, *places], [*places, None], strict=True):
        out += "" if stream.stopped else stream.push(data[start:end])
    return out + stream.flush()


@given(texts, cuts)
def test_pieces_join_to_the_whole_text_wherever_they_are_cut(text, places):
    assert streamed(TextStream(), text, places) == text


@given(texts, cuts, texts.filter(bool).map(lambda text: text[:3]))
def test_a_stop_string_ends_the_text_across_pieces(text, places, stop):
    assert streamed(TextStream([stop]), text, places) == text.partition(stop)[0]


@given(cuts)
def test_chatglm_punctuation_never_changes_text_already_sent(places):
    assert streamed(TidyStream(()), "你好,a,b?世界[[训练时间]]!", places) == "你好，a,b？世界2023年！"
