"""The grammar of model names."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from engines.types.catalogue import DEFAULT_QUANT
from engines.types.errors import BadInput
from engines.types.roles import Backend

_WORD = r"\w(?:[\w.-]*\w)?"
_FILE = r"\w[\w.+=-]*"
_HUB_WORD = r"(?![\w.-]*(?:--|\.\.))" + _WORD  # the Hub allows neither pair
_REPO = rf"(?P<repo>{_HUB_WORD}/(?![\w.-]{{97}}){_HUB_WORD}(?<!\.git))"
_HUB = re.compile(
    rf"{_REPO}(?:@(?P<revision>refs/\w+/\w+|{_WORD}))?(?:/(?P<file>{_FILE}(?:/{_FILE})*))?(?::(?P<quant>{_WORD}))?",
    re.ASCII,
)
_HUB_HOST = re.compile(r"hf://|(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/")
_HUB_PAGE = re.compile(rf"\A{_REPO}/(?:blob|resolve|raw|tree|commit)/")  # the revision comes next
_QUANT_SUFFIX = re.compile(rf"(.+):({_WORD})")
PREFIXES: dict[str, Backend] = {"openai": "remote", "sophgo": "sophgo"}  # the back end that each prefix names


@dataclass(frozen=True)
class HubName:
    """A model on the Hub. As text it is `owner/repo@revision/file:QUANT`."""

    repo: str
    file: str | None = None  # or a folder
    quant: str | None = None
    revision: str | None = None  # None: the main branch

    def __str__(self) -> str:
        parts = {"": self.repo, "@": self.revision, "/": self.file, ":": self.quant}
        return "".join(mark + part for mark, part in parts.items() if part)


@dataclass(frozen=True)
class LocalName:
    """A file or folder that exists."""

    path: Path
    quant: str | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.quant}" if self.quant else str(self.path)


@dataclass(frozen=True)
class PrefixedName:
    """A model that another back end finds for itself."""

    backend: Backend
    target: str


def parse_name(name: str) -> HubName | LocalName | PrefixedName:
    """A path that exists wins over a repository of the same name."""
    prefix, colon, target = name.partition(":")
    if colon and prefix in PREFIXES:
        return PrefixedName(PREFIXES[prefix], target)
    if local := _existing(name):
        return LocalName(local)
    suffixed = _QUANT_SUFFIX.fullmatch(name)
    if suffixed and (local := _existing(suffixed[1])):
        return LocalName(local, _quant(suffixed[2]))
    if name.startswith(("/", ".", "~")) or "\\" in name:
        raise BadInput(f"The model file or folder {Path(name).name[:100]!r} does not exist.")
    return parse_hub_name(name)


def parse_hub_name(name: str) -> HubName:
    """Takes the address of a repository's page, or of a folder, file or commit in it, as well."""
    match = _HUB.fullmatch(_without_address(name)) if len(name) < 500 else None
    if not match:
        raise BadInput(
            f"{name[:100]!r} is not a model name. Use owner/repo, owner/repo:QUANT, owner/repo/file.gguf, "
            "or a file or folder that exists."
        )
    revision = None if match["revision"] == "main" else match["revision"]
    return HubName(match["repo"], match["file"], _quant(match["quant"]), revision)


def likeness(name: str, wanted: str) -> int:
    """2 if both name the same weights; 1 if `name` is a quantisation of `wanted`, which asks for none; or else 0."""
    try:
        (source, quant), (wanted_source, wanted_quant) = _source_and_quant(name), _source_and_quant(wanted)
    except BadInput:
        return 0
    if source != wanted_source:
        return 0
    return 2 if (quant or DEFAULT_QUANT) == (wanted_quant or DEFAULT_QUANT) else int(wanted_quant is None)


def display_name(name: str) -> str:
    """What visitors may see: no folder of the host, and no address or key of a remote server."""
    try:
        parsed = parse_name(name)
    except BadInput:
        return Path(name).name
    match parsed:
        case HubName():
            return str(parsed)
        case LocalName(path, quant):
            return path.name + (f":{quant}" if quant else "")
        case PrefixedName("remote", target):
            return target.partition("#")[2] or "remote"
        case PrefixedName(_, target):
            return Path(target).name


def _source_and_quant(name: str) -> tuple[object, str | None]:
    match parsed := parse_name(name):
        case HubName():
            return str(replace(parsed, quant=None)).lower(), parsed.quant
        case LocalName(path, quant):
            return path.resolve(), quant
        case PrefixedName():
            return parsed, None


def _without_address(name: str) -> str:
    host = _HUB_HOST.match(name)
    if not host:
        return name
    path = re.split("[?#]", name[host.end() :])[0]
    return _HUB_PAGE.sub(r"\g<repo>@", unquote(path).rstrip("/"))


def _quant(tag: str | None) -> str | None:
    """Types are written in capitals, but a tag such as `large-v3` is no type. `latest` is Ollama's for no tag."""
    if not tag or tag == "latest":
        return None
    return tag.upper() if re.fullmatch(r"\w+", tag) else tag


def _existing(text: str) -> Path | None:
    try:
        path = Path(text).expanduser()
        return path.absolute() if text and path.exists() else None
    except (OSError, ValueError, RuntimeError):
        return None
