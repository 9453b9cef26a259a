"""What the answers to one request may look like."""

from collections.abc import Sequence
from dataclasses import replace

from llguidance import LLMatcher

from engines.types.errors import BadInput
from engines.types.requests import Generate
from engines.types.sampling import Sampling
from engines.types.tools import Tool
from engines.worker.generation.formats.reasoning import ReasoningFormat
from engines.worker.generation.formats.tools import ToolFormat
from engines.worker.generation.output.budget import Budget
from engines.worker.generation.output.calls import schema_name
from engines.worker.generation.output.gbnf import gbnf_as_lark
from engines.worker.generation.output.grammar import call_rules, json_rule, literal, plain_object
from engines.worker.generation.output.relaxing import relaxed
from engines.worker.generation.output.schema import Schema
from engines.worker.generation.output.token_mask import OutputVocabulary, TokenMask, compile_grammar
from engines.worker.generation.prompt.conversation import Rendered

_BLANK_LINE = r"/\n{1,2}/?"
ANSWER_SCHEMA = "The JSON schema"  # as errors name it


def is_constrained(request: Generate) -> bool:
    """Whether the answer is held to a grammar from its first token, and not only once a call begins."""
    return request.options.must_call or request.sampling.json_schema is not None


class AnswerForm:
    """A request's formats and its compiled grammars, which all its answers share.

    `rendered` is None for a bare prompt, whose continuation has no reasoning and no calls.
    """

    def __init__(
        self, request: Generate, rendered: Rendered | None, reasoning: ReasoningFormat, vocabulary: OutputVocabulary
    ) -> None:
        options = request.options
        self.vocabulary = vocabulary
        self.rendered = rendered
        self.reasoning = reasoning
        self.tools = options.callable_tools
        self.tool_format = rendered.tool_format if rendered and self.tools else None
        self.constrained = is_constrained(request)
        self.schema = None if options.must_call else _schema_of(request)
        # Schemas that are enforced only in part, and must be checked once their JSON is whole.
        self.checks_answer = False
        self.checked_tools: dict[str, Schema] = {}  # by name; `tools` then has the part that is enforced
        # Earlier calls in the conversation would tempt the model to write one more, as text.
        self.banned_tokens = self._trigger_tokens() if options.tool_choice == "none" and options.tools else []
        self._parallel = options.parallel_tool_calls and not isinstance(options.tool_choice, Tool)
        self._in_reasoning = bool(rendered and rendered.in_reasoning)
        self._in_answer = bool(rendered and rendered.resumed and not rendered.in_reasoning)
        self.answer_start = request.messages[-1].text.lstrip() if self._in_answer else ""  # which the caller wrote
        self.mask = self._mask(options.n) if self.constrained or self.tools else None
        # Unlike the other, it covers all that the model writes, its reasoning too.
        self.grammar_mask = self._grammar_mask(request.sampling, options.n)

    def _grammar_mask(self, sampling: Sampling, answers: int) -> TokenMask | None:
        if not sampling.grammar:
            return None
        tokenizer = self.vocabulary.tokenizer
        matcher = compile_grammar(gbnf_as_lark(sampling.grammar, self.vocabulary.named), tokenizer, "The grammar")
        return TokenMask([matcher], tokenizer, Budget("The grammar", answers))

    def _mask(self, answers: int) -> TokenMask:
        matchers = []
        if self.schema is not None:
            matchers.append(self._schema_matcher(self.schema))
        if self.tool_format:
            matchers.append(self._calls_matcher(self.tool_format))
        mask = TokenMask(matchers, self.vocabulary.tokenizer, Budget(ANSWER_SCHEMA, answers))
        if self.schema is None or not self._in_answer:
            return mask
        resumed = mask.after(self.answer_start)
        if not resumed:
            raise BadInput("The message to continue does not begin as the JSON schema requires.")
        return resumed

    def _schema_matcher(self, schema: Schema) -> LLMatcher:
        headers = self.reasoning.answer_headers if self.rendered and not self._in_answer else ()
        header = literal(headers[0]) if headers else ""
        start = f"start: {self._lead()} {header} answer\nanswer: "
        try:
            return compile_grammar(start + json_rule(schema), self.vocabulary.tokenizer, ANSWER_SCHEMA)
        except BadInput:
            self.checks_answer = True
            rule = json_rule(relaxed(schema, ANSWER_SCHEMA))
            return compile_grammar(start + rule, self.vocabulary.tokenizer, ANSWER_SCHEMA)

    def _calls_matcher(self, format_: ToolFormat) -> LLMatcher:
        try:
            return self._compile_calls(self.tools, format_)
        except BadInput:
            self.tools = [self._enforced_part(tool, format_) for tool in self.tools]
            return self._compile_calls(self.tools, format_)

    def _enforced_part(self, tool: Tool, format_: ToolFormat) -> Tool:
        try:
            self._compile_calls([tool], format_)
        except BadInput:
            self.checked_tools[tool.name] = tool.parameters
            schema = relaxed(tool.parameters, schema_name(tool))
            tool = replace(tool, parameters=plain_object(schema) if format_.tags else schema)
            self._compile_calls([tool], format_)  # so that a malformed one is refused by its name
        return tool

    def _compile_calls(self, tools: Sequence[Tool], format_: ToolFormat) -> LLMatcher:
        grammar = f"start: {self._lead()} calls\n{call_rules(tools, format_, parallel=self._parallel)}"
        subject = schema_name(tools[0]) if len(tools) == 1 else "The tools' schemas together"
        return compile_grammar(grammar, self.vocabulary.tokenizer, subject)

    def _lead(self) -> str:
        """What stands between the reasoning and a constrained answer."""
        if not (self.constrained and self._in_reasoning):
            return ""
        return literal(self.reasoning.next_message) or _BLANK_LINE

    def _trigger_tokens(self) -> list[int]:
        """Those that begin a call all by themselves."""
        triggers = self.rendered.tool_format.triggers if self.rendered else ()
        return [tokens[0] for tokens in map(self.vocabulary.encode, triggers) if len(tokens) == 1]


def _schema_of(request: Generate) -> Schema | None:
    schema: Schema | bool | None = request.sampling.json_schema
    if schema is False:
        raise BadInput("The JSON schema false allows no answer.")
    return {} if schema is True else schema
