"""A conversation as the browser stores it and as it is exported. docs/chat.md describes the format."""

import re
from collections import defaultdict
from typing import Annotated, Any, Literal, Self, TypeVar, cast

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, GetPydanticSchema, ValidationError, model_validator

from engines import BadInput
from engines.internal import Detail

FORMAT = "quartet-chat"
VERSION = 2

# Version 1 kept an answer's reasoning in its text.
_REASONING = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)

T = TypeVar("T")

# Otherwise pydantic describes every bad entry, and there may be a million.
Many = Annotated[list[T], Field(fail_fast=True)]
# The same for a dict. A Space has pydantic 2.12, whose core can do that but whose Field cannot ask for it.
DICT_FAIL_FAST = GetPydanticSchema(lambda kind, schema_of: cast(Any, {**schema_of(kind), "fail_fast": True}))
# Half of a surrogate pair is valid JSON, but no character.
Text = Annotated[str, AfterValidator(lambda text: text.encode(errors="replace").decode())]
# Nothing else may stand for a picture, or an imported file could make the page load from another site.
JpegUrl = Annotated[str, Field(pattern=r"^(data:image/jpeg;base64,[A-Za-z0-9+/=]+)?$")]

Pick = Literal["", "a", "b", "tie", "neither"]
Thumb = Literal["", "up", "down"]


class Record(BaseModel):
    """A value from the browser or from a file, checked before it is used."""

    model_config = ConfigDict(allow_inf_nan=False)

    @classmethod
    def parse(cls, value: object) -> Self:
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise BadInput(f"The conversation is not valid at {place[:100]}: {first['msg']}.") from None


class SavedBox(Record):
    """A run of print that OCR found. Its edges are fractions of the page's image."""

    text: Text
    left: float
    top: float
    right: float
    bottom: float


class SavedPage(Record):
    label: Text = ""
    text: Text
    boxes: Many[SavedBox] = []
    image: JpegUrl = ""


class SavedCue(Record):
    """A line of a transcript, and the seconds between which it is spoken."""

    text: Text
    start: float
    end: float


class Attachment(Record):
    """What was read from a file. No answer needs the file itself."""

    id: Text = ""
    name: Text
    pages: Many[SavedPage] = []
    notice: Text = ""
    picture: JpegUrl = ""  # empty for a document
    mostly_text: bool = True  # False for a photograph
    detail: Detail = "auto"
    recording: Text = ""  # of a transcript: the id under which the Speech tab keeps it
    cues: Many[SavedCue] = []


class SavedPassage(Record):
    document: Text
    label: Text
    text: Text
    header: Text = ""  # the row that names a table's columns
    file: int | None = None  # its position among the attachments of the messages above; None if that is not known
    page: int = 0  # in that attachment's pages
    start: int = 0  # in that page's text


class SavedPoint(Record):
    """A sentence of a summary, and the passage that it is closest to."""

    text: Text
    passage: SavedPassage


class SavedSources(Record):
    passages: Many[SavedPassage]
    whole: bool
    total_passages: int = 0
    quote: SavedPassage | None = None
    unsupported: Many[Text] = []
    summary: bool = False
    from_notes: bool = False
    points: Many[SavedPoint] = []


class Choice(Record):
    """How the visitor asked for an answer to be made. Whatever is None is judged from the question."""

    files: Many[int] | None = None  # positions among the attachments of the messages above
    look: bool | None = None  # at pictures, instead of reading their text
    summary: bool | None = None


class SavedToken(Record):
    text: Text
    probability: float
    rivals: Many[tuple[Text, float]] = []


class SavedMessage(Record):
    """A node of the conversation's tree. An edit or a retry is a further child of the same parent."""

    id: Text
    parent: Text | None = None
    role: Literal["user", "assistant"]
    content: Text
    attachments: Many[Text] = []  # ids
    file_name: Text = ""  # of a question's first attachment, for the conversation's name

    # Only answers have the rest.
    state: Literal["finished", "stopped", "failed", "unfinished"] = "finished"
    reasoning: Text = ""
    model: Text = ""
    facts: Many[Text] = []
    notice: Text = ""
    error: Text = ""
    sources: SavedSources | None = None
    given: Many[Text] = []  # ids of the attachments that the model saw or read
    looked: Literal["", "low", "high"] = ""  # the least detail in which it saw them; empty if it only read
    closer: bool = False  # it was asked for with "Look closer"
    choice: Choice = Choice()
    verbatim: bool = False  # it is not Markdown, since a schema, a grammar or a base model wrote it
    tokens: Many[SavedToken] = []
    pair: Text = ""  # on both of two answers that stand side by side: the id of the first, which is side A
    pick: Pick = ""  # on both of a pair: the visitor's vote
    thumb: Thumb = ""
    comment: Text = ""
    seal: Text = ""  # with which the server knows it, or its pair, for its own


class Adaptation(Record):
    """Steering, adapters and ablation from the lab, in the form that the API takes."""

    label: Text
    steering: Many[dict[str, Any]] = []
    lora: Many[dict[str, Any]] = []
    ablate: Many[Text] = []


class ConversationSettings(Record):
    """What the visitor chose. Whatever is left out follows the model's default."""

    model: Text = ""
    rival: Text = ""  # a second model, which answers side by side with `model`
    system: Text = ""
    sampling: Annotated[dict[str, bool | int | float | Text], DICT_FAIL_FAST] = {}
    thinking: bool | None = None
    detail: Detail = "auto"
    compare: bool = False
    adaptation: Adaptation | None = None  # of `model`, and of no other


class Conversation(Record):
    """A tree of messages, parents first. The branch on view is the one that ends at `leaf`."""

    title: Text = ""  # empty until the visitor names it
    settings: ConversationSettings = ConversationSettings()
    messages: Many[SavedMessage]
    leaf: Text | None = None
    attachments: Many[Attachment] = []

    @model_validator(mode="after")
    def _check_links(self) -> Self:
        attachments = {attachment.id for attachment in self.attachments}
        if len(attachments) < len(self.attachments):
            raise BadInput("Each attachment needs an id of its own.")
        earlier: set[str | None] = {None}
        for number, message in enumerate(self.messages, 1):
            if message.id in earlier or message.parent not in earlier:
                raise BadInput(f"Message {number} needs an id of its own, and a parent that comes before it.")
            if not attachments.issuperset(message.attachments):
                raise BadInput(f"Message {number} names an attachment that the file does not hold.")
            earlier.add(message.id)
        if self.leaf not in earlier:
            raise BadInput("The conversation's leaf is not one of its messages.")
        return self

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        pairs = defaultdict[str, list[SavedMessage]](list)
        for message in self.messages:
            if message.pair:
                pairs[message.pair].append(message)
        for pair, (first, *others) in pairs.items():
            places = [(side.role, side.parent) for side in (first, *others)]
            if first.id != pair or places != [("assistant", first.parent)] * 2:
                raise BadInput("A pair needs two answers to one question, and the id of the first.")
        return self


def read_conversation(value: Any) -> Conversation:
    """Either version of Quartet's format, or messages as OpenAI's API takes them, bare or under `messages`."""
    saved = value if isinstance(value, dict) else {"messages": value}
    version = saved.get("version") if saved.get("format") == FORMAT else 1
    if version == VERSION:
        return Conversation.parse(saved)
    if version == 1:
        return _from_version_1(saved)
    raise BadInput(f"This conversation has format version {version}; this Quartet reads 1 and {VERSION}.")


def _from_version_1(saved: dict[str, Any]) -> Conversation:
    if not isinstance(saved.get("messages"), list):
        raise BadInput("The conversation has no list of messages.")
    systems = [str(saved.get("system") or "")]
    messages = []
    leaf = None
    for number, message in enumerate(saved["messages"], 1):
        role, content = _role_and_text(number, message)
        if role in ("system", "developer"):
            systems.append(content)
            continue
        reasoning = message.get("reasoning_content") or ""
        if role == "assistant" and (block := _REASONING.match(content)):
            reasoning = block[1].strip()
            content = content[block.end() :]
        messages.append({"id": str(number), "parent": leaf, "role": role, "content": content, "reasoning": reasoning})
        leaf = str(number)
    settings = {"system": "\n\n".join(filter(None, systems))}
    return Conversation.parse({"settings": settings, "messages": messages, "leaf": leaf})


def _role_and_text(number: int, message: Any) -> tuple[str, str]:
    match message:
        case {"role": role} if role not in ("system", "developer", "user", "assistant"):
            raise BadInput(f"A message's role must be system, developer, user or assistant, not {str(role)[:40]!r}.")
        case {"role": role, "content": str(text)}:
            return role, text
        case {"role": role, "content": list(parts)} if all(isinstance(part, dict) and "text" in part for part in parts):
            return role, "".join(str(part["text"]) for part in parts)
    raise BadInput(f"Message {number} needs a role and text content.")
