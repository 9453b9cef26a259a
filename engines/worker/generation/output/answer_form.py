"""What the answers to one request may look like."""

from engines.types.errors import BadInput
from engines.types.requests import Generate
from engines.worker.generation.formats.reasoning import ReasoningFormat
from engines.worker.generation.formats.tools import ToolFormat
from engines.worker.generation.output.grammar import call_rules, json_rule, literal
from engines.worker.generation.output.schema import Schema
from engines.worker.generation.output.token_mask import OutputVocabulary, TokenMask
from engines.worker.generation.prompt.conversation import Rendered


def is_constrained(request: Generate) -> bool:
    """Whether the answer is held to a grammar from its first token, and not only once a call begins."""
    return request.options.must_call or request.sampling.json_schema is not None


class AnswerForm:
    """A request's formats and its compiled grammar, which all its answers share."""

    def __init__(
        self, request: Generate, rendered: Rendered | None, reasoning: ReasoningFormat, vocabulary: OutputVocabulary
    ) -> None:
        options = request.options
        self.vocabulary = vocabulary
        self.rendered = rendered
        self.reasoning = reasoning
        self.tools = options.callable_tools
        self.constrained = is_constrained(request)
        self.schema = None if options.must_call else _schema_of(request)
        self.banned: list[int] = []  # tokens
        self._parallel = options.parallel_tool_calls and isinstance(options.tool_choice, str)
        self.mask = self._compile() if self.constrained or self.tools else None
        if rendered and options.tools and not self.tools:
            # Earlier calls in the conversation would tempt the model to write one more, as text.
            triggers = [vocabulary.encode(trigger) for trigger in rendered.tool_format.triggers]
            self.banned = [tokens[0] for tokens in triggers if len(tokens) == 1]
        if self.mask and self.schema is not None and rendered and rendered.resumed and not rendered.in_reasoning:
            self.mask = self.mask.after(request.messages[-1].text.lstrip())
            if not self.mask:
                raise BadInput("The message to continue does not begin as the JSON schema requires.")

    @property
    def tool_format(self) -> ToolFormat | None:
        return self.rendered.tool_format if self.rendered and self.tools else None

    def _compile(self) -> TokenMask:
        try:
            return TokenMask(self._grammar(), self.vocabulary, "The JSON schema")
        except BadInput:
            if self.tool_format:
                for tool in self.tools:  # to name the one at fault, if it is a tool
                    rules = call_rules([tool], self.tool_format, parallel=False)
                    TokenMask(f"start: calls\n{rules}", self.vocabulary, f"The schema of the tool {tool.name}")
            raise

    def _grammar(self) -> str:
        after_reasoning = self.constrained and self.rendered and self.rendered.in_reasoning
        lead = ""
        if after_reasoning:
            lead = literal(self.reasoning.next_message) or r"/\n{1,2}/?"
        choices = []
        rules = []
        if self.schema is not None:
            needs_header = self.rendered and (after_reasoning or not self.rendered.resumed)
            headers = self.reasoning.answer_headers[:1] if needs_header else ()
            choices.append(f"{literal(''.join(headers))} answer")
            rules.append(f"answer: {json_rule(self.schema)}")
        if self.tool_format:
            choices.append("calls")
            rules.append(call_rules(self.tools, self.tool_format, parallel=self._parallel))
        return "\n".join([f"start: {lead} ({' | '.join(choices)})", *rules])


def _schema_of(request: Generate) -> Schema | None:
    schema: Schema | bool | None = request.sampling.json_schema
    if schema is False:
        raise BadInput("The JSON schema false allows no answer.")
    return {} if schema is True else schema
