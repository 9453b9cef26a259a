import json

from hypothesis import given
from hypothesis import strategies as st

from engines import Sampling, Tool
from engines.worker.generation.formats.reasoning import REASONING_FORMATS
from engines.worker.generation.formats.tools import FALLBACK, TOOL_FORMATS
from engines.worker.generation.output.calls import CallFinder
from engines.worker.generation.output.reasoning import ReasoningSplitter, split_reasoning
from tests.engines.worker.generation.test_tool_calls import FAMILIES, TOOLS, Note, model
from tests.support.fuzzing import damaged, fuzzed, in_chunks, made_of

MARKERS = [marker for format_ in REASONING_FORMATS for marker in format_.markers]
TRIGGERS = [trigger for format_ in (*TOOL_FORMATS, FALLBACK) for trigger in format_.triggers + format_.first_triggers]
CALL_WORDS = (
    *("</tool_call>", "[ARGS]", "<|message|>", "<|end|>", "<think>", "</think>", "note", "note.list", "null"),
    *("\n</parameter>", "<parameter=text>\n", "</function>", "</arg_value>", "<arg_key>text</arg_key>"),
    *'{}[]",:\\ \n',
    *("\\ud83d", "\\u0000", '\\"'),
)
reasoned = made_of(*MARKERS, *(marker[:5] for marker in MARKERS), " ", "\n", "Four.")


def split(chunks, inside=None, *, resumed=False, ended=True):
    splitter = ReasoningSplitter(inside, resumed=resumed)
    splits = [*map(splitter.push, chunks), splitter.flush(ended=ended)]
    return "".join(each.reasoning for each in splits), "".join(each.text for each in splits)


@fuzzed
@given(reasoned.flatmap(in_chunks), st.sampled_from([None, *REASONING_FORMATS]), st.booleans(), st.booleans())
def test_reasoning_is_split_alike_however_it_arrives(chunks, inside, resumed, ended):
    whole = split(["".join(chunks)], inside, resumed=resumed, ended=ended)
    assert split(chunks, inside, resumed=resumed, ended=ended) == whole


@fuzzed
@given(reasoned)
def test_an_answer_that_opens_no_reasoning_is_kept_whole(rest):
    assert split_reasoning(f"So{rest}").text == f"So{rest}"


@fuzzed
@given(
    made_of(*TRIGGERS, *(trigger[:4] for trigger in TRIGGERS), " ", "\n", "Well").flatmap(in_chunks),
    st.sampled_from([*TOOL_FORMATS, FALLBACK]),
)
def test_looking_for_calls_loses_no_text(chunks, format_):
    finder = CallFinder(format_, [Tool("add")], constrained=False)
    written = passed = opening = ""
    for chunk in chunks:
        written += chunk
        text, opening = finder.push(chunk)
        passed += text
        if opening:
            break
    assert passed + opening + finder.flush() in (written, written.lstrip())
    assert not any(trigger in passed for trigger in format_.triggers)


@st.composite
def stray_scripts(draw):
    family = draw(st.sampled_from(sorted(FAMILIES)))
    return family, draw(damaged([FAMILIES[family][1]], made_of(*CALL_WORDS, *TRIGGERS, longest=3)))


@fuzzed
@given(stray_scripts(), st.sampled_from(["auto", "required"]), st.booleans())
def test_whatever_a_model_tries_to_write_its_finished_calls_are_valid(stray, choice, markers):
    family, script = stray
    reply = model(family, markers=markers).reply(
        script, sampling=Sampling(max_tokens=160), tools=TOOLS, tool_choice=choice
    )
    if reply.finished.reason == "length":
        return
    assert (reply.finished.reason == "tool_calls") == bool(reply.tool_calls)
    assert reply.tool_calls or choice == "auto"
    for call in reply.tool_calls:
        assert Note.model_validate_json(call.arguments) if call.name == "note" else json.loads(call.arguments) == {}
