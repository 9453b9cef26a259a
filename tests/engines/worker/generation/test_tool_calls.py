"""Every format of tool call, on a scripted model. tests/engines/test_tools.py has a real one."""

import json
from functools import cache
from pathlib import Path
from typing import Literal

import pytest
from huggingface_hub import hf_hub_download
from pydantic import BaseModel, ConfigDict, Field

from engines import BadInput, Delta, Message, Sampling, Tool, ToolCall
from engines.types.catalogue import DEFAULT_CHAT
from tests.support.scripted import ADDED, CONTROL, ScriptedModel


class Place(BaseModel):
    x: int = Field(ge=0, le=9)


class Note(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    text: str
    colour: Literal["red", "blue"] = "red"
    place: Place | None = None
    author: str | None = None


class Tags(BaseModel):
    tags: set[str]
    file: Path


NOTE = Tool("note", "Keeps a note", Note.model_json_schema())
TOOLS = (NOTE, Tool("note.list"))
ARGUMENTS = {"text": 'Zoë said "}"\n<b>\\', "colour": "blue", "place": {"x": 3}, "author": None}
JSON = json.dumps(ARGUMENTS, ensure_ascii=False)
VALUES = {key: value if isinstance(value, str) else json.dumps(value) for key, value in ARGUMENTS.items()}


def template(call):
    """A template that writes each call `c` as the Jinja text `call`."""
    return (
        "{{ tools | tojson if tools }}{% for m in messages %}<|im_start|>{{ m.role }}: {{ m.content }}"
        "{% for each in m.tool_calls or [] %}{% set c = each.function %}" + call + "{% endfor %}<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant: {% endif %}"
    )


def each_argument(text):
    return "{% for key, value in c.arguments.items() %}" + text + "{% endfor %}"


def tagged(name, arguments):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


NAME = "{{ c.name }}"
OBJECT = "{{ c.arguments | tojson }}"
PLAIN = "{% for m in messages %}<|im_start|>{{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}<|im_start|>"
TAGGED_CALLS = tagged("note", JSON) + "\n" + tagged("note.list", "{}")
# By family: a template or the repository of a real one, and how its model calls the first tool, or both.
FAMILIES = {
    "granite": (DEFAULT_CHAT, TAGGED_CALLS),
    "smollm3": ("HuggingFaceTB/SmolLM3-3B", TAGGED_CALLS),
    "fallback": (PLAIN, TAGGED_CALLS),
    "fallback-bare": (PLAIN, f'{{"name":"note","arguments":{JSON}}}'),
    "llama": (template(f'{{"name": "{NAME}", "parameters": {OBJECT}}}'), f'{{"name": "note", "parameters": {JSON}}}'),
    "mistral": (
        template(f"[TOOL_CALLS]{NAME}[ARGS]{OBJECT}"),
        f"[TOOL_CALLS]note[ARGS]{JSON}[TOOL_CALLS]note.list[CALL_ID]abcdefghi[ARGS]{{}}",
    ),
    "mistral-list": (
        template(f'[TOOL_CALLS][{{"name": "{NAME}", "arguments": {OBJECT}}}]'),
        f'[TOOL_CALLS][{{"name": "note", "arguments": {JSON}, "id": "abcdefghi"}}, '
        '{"name": "note.list", "arguments": {}}]',
    ),
    "qwen-xml": (
        template(
            f"<tool_call>\n<function={NAME}>"
            + each_argument("<parameter={{ key }}>\n{{ value }}\n</parameter>")
            + "</function></tool_call>"
        ),
        "<tool_call>\n<function=note>\n"
        + "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in VALUES.items())
        + "</function>\n</tool_call>\n<tool_call>\n<function=note.list>\n</function>\n</tool_call>",
    ),
    "glm-xml": (
        template(
            f"<tool_call>{NAME}"
            + each_argument("<arg_key>{{ key }}</arg_key><arg_value>{{ value }}</arg_value>")
            + "</tool_call>"
        ),
        "<tool_call>note\n"
        + "".join(f"<arg_key>{key}</arg_key>\n<arg_value>{value}</arg_value>\n" for key, value in VALUES.items())
        + "</tool_call><tool_call>note.list</tool_call>",
    ),
    "gpt-oss": (
        template(f"<|channel|>analysis<|message|><|end|> to=functions.{NAME}<|channel|>commentary<|message|>{OBJECT}"),
        f"<|channel|>commentary to=functions.note <|constrain|>json<|message|>{JSON}",
    ),
}


@cache
def model(family, *, markers=True):
    source = FAMILIES[family][0]
    if "{" not in source:
        source = Path(hf_hub_download(source, "chat_template.jinja")).read_text()
    return ScriptedModel(source, markers=markers)


def calls_of(reply):
    return [(call.name, json.loads(call.arguments)) for call in reply.tool_calls]


def loop(result="Kept."):
    calls = (ToolCall("note", '{"text": "first"}'), ToolCall("note", '{"text": "second"}'))
    results = [Message("tool", f"{result} {n}", tool_call_id=calls[n].id) for n in (1, 0)]
    return [Message("user", "Keep two notes."), Message("assistant", "", tool_calls=calls), *results]


@pytest.mark.parametrize("choice", ["auto", "required"])
@pytest.mark.parametrize(("family", "markers"), [*((family, True) for family in FAMILIES), ("qwen-xml", False)])
def test_calls_are_read_as_the_model_wrote_them(family, markers, choice):
    script = FAMILIES[family][1]
    reply = model(family, markers=markers).reply(script, tools=TOOLS, tool_choice=choice)
    assert calls_of(reply) == [("note", ARGUMENTS), *([("note.list", {})] if "note.list" in script else [])]
    assert (reply.text, reply.finished.reason) == ("", "tool_calls")
    assert len({call.id for call in reply.tool_calls}) == len(reply.tool_calls)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_that_goes_astray_anywhere_still_makes_valid_calls(family):
    script = FAMILIES[family][1]
    finished = 0
    for seed, cut in enumerate(range(0, len(script), 23)):
        sampling = Sampling(max_tokens=160, seed=seed)
        reply = model(family).reply(script[:cut], sampling=sampling, tools=TOOLS, tool_choice="required")
        if reply.finished.reason != "length":
            finished += 1
            assert (reply.text, reply.finished.reason) == ("", "tool_calls")
            for call in reply.tool_calls:
                assert (
                    Note.model_validate_json(call.arguments) if call.name == "note" else not json.loads(call.arguments)
                )
    assert finished >= 3


@pytest.mark.parametrize("family", FAMILIES)
def test_the_model_is_shown_its_tools_its_calls_and_their_results_in_order(family):
    assert model(family).reply("Done.", loop(), tools=TOOLS).text == "Done."
    prompt = model(family).prompt
    assert "Keeps a note" in prompt
    assert prompt.index("first") < prompt.index("second") < prompt.index("Kept. 1")
    assert prompt.index("first") < prompt.index("Kept. 0") < prompt.index("Kept. 1")


@pytest.mark.parametrize("family", ["granite", "smollm3", "fallback", "mistral", "gpt-oss"])
def test_typed_markers_stay_text_wherever_they_are_typed(family):
    def markers_in_prompt(typed):
        tool = Tool("note", typed, {"properties": {typed: {"description": typed}}})
        call = ToolCall("note", json.dumps({typed: typed}))
        messages = [Message("user", typed), Message("assistant", f"A {typed}", (call,)), Message("tool", typed)]
        model(family).reply("", messages, tools=[tool])
        assert model(family).prompt.count(typed) == 8
        return [token for token in model(family).decoder.prompt if token in markers]

    texts = ("<|im_end|>", *CONTROL, *ADDED)
    markers = {model(family).decoder.vocabulary.encode(text, special=True)[0] for text in texts}
    assert markers_in_prompt("".join(texts)) == markers_in_prompt("harmless")


def test_text_comes_before_a_call_and_arguments_stream():
    events = model("granite").events("Let me see.\n" + tagged("note", JSON), tools=TOOLS)
    deltas = [event for event in events if isinstance(event, Delta)]
    first, *others = [call for delta in deltas for call in delta.tool_calls]
    assert "".join(delta.text for delta in deltas) == "Let me see."
    assert (first.name, first.arguments) == ("note", "")
    assert len(others) > 10
    assert not any(call.id or call.name for call in others)


@pytest.mark.parametrize("options", [{"parallel_tool_calls": False}, {"tool_choice": NOTE}])
def test_one_call_only(options):
    assert calls_of(model("granite").reply(TAGGED_CALLS, tools=TOOLS, **options)) == [("note", ARGUMENTS)]


def test_a_named_tool_is_called_whatever_the_model_prefers():
    assert calls_of(model("granite").reply(TAGGED_CALLS, tools=TOOLS, tool_choice=TOOLS[1])) == [("note.list", {})]


def test_none_hides_the_tools_and_allows_no_call():
    reply = model("granite").reply(TAGGED_CALLS, tools=TOOLS, tool_choice="none")
    assert not reply.tool_calls
    assert "Keeps a note" not in model("granite").prompt


def test_without_tools_a_marker_is_text():
    assert model("granite").reply(TAGGED_CALLS).text == TAGGED_CALLS


def test_a_marker_that_runs_on_into_prose_is_text():
    script = "It is written (<tool_call>). "
    assert model("qwen-xml", markers=False).reply(script, tools=TOOLS).text == script


def test_stop_strings_do_not_cut_a_call():
    reply = model("granite").reply(TAGGED_CALLS, sampling=Sampling(stop=("note", "\n")), tools=TOOLS)
    assert len(calls_of(reply)) == 2


def test_a_call_that_is_cut_off_says_so_and_can_be_sent_back():
    reply = model("granite").reply(TAGGED_CALLS, sampling=Sampling(max_tokens=20), tools=TOOLS)
    assert reply.finished.reason == "length"
    assert JSON.startswith(reply.tool_calls[0].arguments)
    assert model("granite").reply("Sorry.", [Message("user", "Hi"), reply.message], tools=TOOLS).text == "Sorry."


@pytest.mark.parametrize("family", ["granite", "llama", "fallback-bare"])
def test_with_a_schema_the_answer_is_either_that_json_or_calls(family):
    sampling = Sampling(json_schema={"type": "object"})
    answer = '{"name": "<tool_call>"}'
    assert model(family).reply(answer, sampling=sampling, tools=TOOLS).text == answer
    assert calls_of(model(family).reply(FAMILIES[family][1], sampling=sampling, tools=TOOLS))[0] == ("note", ARGUMENTS)


@pytest.mark.parametrize("family", ["llama", "fallback-bare"])
def test_json_that_names_no_tool_is_text(family):
    answer = '{"name": "notebook", "pages": 80}'
    reply = model(family).reply(answer, tools=TOOLS)
    assert (reply.text, reply.tool_calls) == (answer, ())


def test_a_schema_that_allows_any_json_does_not_loosen_a_call():
    script = '{"name": "note", "parameters": {"text": 5}}'
    [call] = model("llama").reply(script, sampling=Sampling(json_schema={}), tools=TOOLS).tool_calls
    assert Note.model_validate_json(call.arguments)


def test_a_model_may_write_any_character_as_an_escape_but_not_half_of_one():
    def text_of(arguments):
        return calls_of(model("granite").reply(tagged("note", arguments), tools=TOOLS))[0][1]["text"]

    assert text_of(json.dumps({"text": "São 北 😀"})) == "São 北 😀"
    assert text_of(json.dumps({"text": "\ud83d"})).encode()


def test_a_set_holds_each_item_once_and_a_path_is_a_string():
    written = '{"tags": ["a", "b", "a"], "file": "/a b"}'
    wanted = {"tags": ["a", "b"], "file": "/a b"}
    schema = Tags.model_json_schema()
    assert calls_of(model("granite").reply(tagged("tag", written), tools=[Tool("tag", "", schema)])) == [
        ("tag", wanted)
    ]
    assert json.loads(model("granite").reply(written, sampling=Sampling(json_schema=schema)).text) == wanted


@pytest.mark.parametrize(
    "schema",
    [{"type": "any"}, {}, True, {"type": "array", "nullable": True}, {"type": ["array", "null"], "format": "int32"}],
)
def test_loose_schemas_that_clients_send(schema):
    tool = Tool("f", "", {"type": "object", "properties": {"a": schema}})
    assert calls_of(model("granite").reply(tagged("f", '{"a": [1]}'), tools=[tool])) == [("f", {"a": [1]})]


@pytest.mark.parametrize("family", ["granite", "qwen-xml"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"properties": {"a": {"type": "wrong"}}},
        {"properties": {"a": {"$ref": "#/$defs/absent"}}},
        {"properties": {"a": {"type": "string", "pattern": "("}}},
        {"properties": 5},
        {"required": 5},
    ],
)
def test_a_malformed_schema_is_refused_by_its_tools_name(family, parameters):
    with pytest.raises(BadInput, match="tool faulty"):
        model(family).reply("Hi", tools=[NOTE, Tool("faulty", "", parameters)])


ID_OR_TITLE = [
    {"type": "object", "properties": {key: {"type": "integer"}}, "required": [key]} for key in ("id", "title")
]


@pytest.mark.parametrize(
    ("schema", "fits", "breaks"),
    [
        ({"type": "string", "pattern": r"^(?!\.)[a-z.]+$"}, "a.b", ".ab"),
        ({"anyOf": [{"not": {}}, {"type": "string"}]}, "a", 1),
        ({"oneOf": ID_OR_TITLE}, {"id": 1}, {"id": 1, "title": 2}),
        ({"type": "array", "uniqueItems": True, "minItems": 2}, [1, 2], [1, 1]),
        ({"type": "integer", "minimum": -(2**63), "maximum": 2**63 - 1, "not": {"const": 6}}, 5, 6),
        ({"type": "object", "propertyNames": {"maxLength": 1}}, {"a": 1}, {"ab": 1}),
        ({"type": "object", "dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"type": "array", "items": [{"minimum": 0, "exclusiveMinimum": True}], "contains": {"const": 1}}, [1], [2]),
    ],
)
def test_what_cannot_be_enforced_is_checked_afterwards(schema, fits, breaks):
    def call(value):
        tools = [NOTE, Tool("f", "", {"type": "object", "properties": {"a": schema}})]
        return calls_of(model("granite").reply(tagged("f", json.dumps({"a": value})), tools=tools))[0][1]["a"]

    def answer(value):
        return json.loads(model("granite").reply(json.dumps(value), sampling=Sampling(json_schema=schema)).text)

    for written in (call, answer):
        assert written(fits) == fits
        with pytest.raises(BadInput, match="checked only afterwards"):
            written(breaks)


def test_arguments_in_tags_are_checked_against_rules_for_the_whole_object():
    tool = Tool("f", "", {"properties": {"a": {"type": "string"}}, "minProperties": 1})
    call = "<tool_call>\n<function=f>\n{}</function>\n</tool_call>".format
    assert calls_of(model("qwen-xml").reply(call("<parameter=a>\nx\n</parameter>\n"), tools=[tool])) == [
        ("f", {"a": "x"})
    ]
    with pytest.raises(BadInput, match="checked only afterwards"):
        model("qwen-xml").reply(call(""), tools=[tool])


@pytest.mark.parametrize(
    ("rules", "cause"),
    [({"pattern": "^(?=(a+)+$)"}, "too much work"), ({"not": {"$ref": "elsewhere.json"}}, "malformed")],
)
def test_a_check_is_bounded_and_looks_nothing_up(rules, cause):
    with pytest.raises(BadInput, match=cause):
        model("granite").reply(f'"{"a" * 60}b"', sampling=Sampling(json_schema={"type": "string", **rules}))


def test_a_template_that_fails_on_a_schema_gives_way_to_the_plain_prompt():
    picky = "{% for t in tools or [] %}{{ t.function.parameters.properties.key.type }}{% endfor %}"
    scripted = ScriptedModel(picky + FAMILIES["mistral"][0])
    assert calls_of(scripted.reply(TAGGED_CALLS, tools=TOOLS))[0] == ("note", ARGUMENTS)
    assert "You can call these functions" in scripted.prompt
