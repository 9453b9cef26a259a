"""How models write tool calls.

Each pattern is a regular expression that both constrains the model and reads what it wrote. In a pattern,
NAME stands for the name of a tool or of a parameter, and a space for a little optional white space.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass

_SPACE = r"[ \n]{0,2}"
# The character after a tool's name must have arrived, or the name could still grow.
_ANY_TOOL = r"(?P<name>[A-Za-z0-9_.:/-]++)(?=[\s\S])"
_CALL_ID = "[A-Za-z0-9]{9}"


@dataclass(frozen=True)
class ParameterTags:
    """What stands around each argument where they are not one JSON object. A string is written bare."""

    opening: str
    closing: str  # plain text, not a pattern


@dataclass(frozen=True, kw_only=True)
class ToolFormat:
    """A run of calls is: opening, head, arguments, tail, and again from the head after a separator; closing."""

    head: str
    tail: str = ""
    separator: str | None = " "  # None: an answer holds one call
    opening: str = ""
    closing: str = ""
    tags: ParameterTags | None = None
    triggers: tuple[str, ...] = ()  # plain texts with which the calls begin
    first_triggers: tuple[str, ...] = ()  # the same, but only at the start of an answer

    def head_reader(self) -> re.Pattern[str]:
        return re.compile(expand(self.head, _ANY_TOOL))

    def first_triggers_of(self, names: Sequence[str]) -> Iterator[str]:
        """Any JSON may begin with the key "name". It is a call only if a tool's name follows."""
        for trigger in self.first_triggers:
            if trigger.endswith('"name":'):
                yield from (f'{trigger}{space}"{name}"' for name in names for space in ("", " "))
            else:
                yield trigger

    def spells(self, marker: str) -> bool:
        patterns = [self.head, self.tail, self.opening, *(astuple(self.tags) if self.tags else ())]
        return any(marker in pattern.replace("\\", "") for pattern in patterns)


def expand(pattern: str, name: str = "") -> str:
    """As a plain regular expression, with the expression `name` for NAME."""
    return pattern.replace(" ", _SPACE).replace("NAME", name)


JSON_IN_TAGS = ToolFormat(
    head=r'<tool_call> \{"name": "NAME", "arguments": ', tail=r"\} </tool_call>", triggers=("<tool_call>",)
)
# For a model that was only told of the tags in its prompt, and may leave them out.
FALLBACK = ToolFormat(
    head=r'(<tool_call> )?\{"name": "NAME", "arguments": ',
    tail=r"\}( </tool_call>)?",
    triggers=("<tool_call>",),
    first_triggers=('{"name":',),
)
LLAMA_3 = ToolFormat(
    head=r'\{("type":\x20"function", )?"name": "NAME", "parameters": ',
    tail=r"\}",
    separator=None,
    first_triggers=('{"name":', '{"type": "function"'),
)
MISTRAL_LIST = ToolFormat(
    opening=r"\[TOOL_CALLS\] \[",
    head=r'\{"name": "NAME", "arguments": ',
    tail=rf'(, "id": "{_CALL_ID}")?\}}',
    separator=", ",
    closing=r"\]",
    triggers=("[TOOL_CALLS]",),
)
MISTRAL = ToolFormat(
    head=rf"\[TOOL_CALLS\]NAME(\[CALL_ID\]{_CALL_ID})?\[ARGS\]", separator="", triggers=("[TOOL_CALLS]",)
)
QWEN_XML = ToolFormat(
    head="<tool_call> <function=NAME>",
    tags=ParameterTags(r" <parameter=NAME>\n", "\n</parameter>"),
    tail=" </function> </tool_call>",
    triggers=("<tool_call>",),
)
GLM_XML = ToolFormat(
    head="<tool_call>NAME",
    tags=ParameterTags(" <arg_key>NAME</arg_key> <arg_value>", "</arg_value>"),
    tail=" </tool_call>",
    triggers=("<tool_call>",),
)
GPT_OSS = ToolFormat(
    head=(
        r"(<\|channel\|>commentary\x20|\x20)?to=functions\.NAME(<\|channel\|>commentary)?"
        r"( <\|constrain\|> json|\x20json)?<\|message\|>"
    ),
    separator=None,
    triggers=("<|channel|>commentary to=functions.",),
    first_triggers=("to=functions.",),
)

# A template's own format is the first of these that reads the call which it writes.
TOOL_FORMATS = (JSON_IN_TAGS, LLAMA_3, MISTRAL_LIST, MISTRAL, QWEN_XML, GLM_XML, GPT_OSS)
