"""The grammar of model names."""

import re
from dataclasses import dataclass
from pathlib import Path

from engines.types.errors import BadInput
from engines.types.roles import Backend

_WORD = r"[A-Za-z0-9_](?:[\w.-]*\w)?"
_HUB = re.compile(rf"(?P<repo>{_WORD}/{_WORD})(?:/(?P<file>{_WORD}(?:/{_WORD})*)|:(?P<quant>\w+))?", re.ASCII)
_HUB_PAGE = re.compile(r"https://(?:huggingface\.co|hf\.co)/([^/]+/[^/?#]+)(?:/(?:blob|resolve|tree)/main)?([^?#]*).*")
_QUANT_SUFFIX = re.compile(r"(.+):(\w+)")
PREFIXES: dict[str, Backend] = {"openai": "remote", "sophgo": "sophgo"}  # the back end that each prefix names


@dataclass(frozen=True)
class HubName:
    repo: str
    file: str | None = None
    quant: str | None = None


@dataclass(frozen=True)
class LocalName:
    path: Path
    quant: str | None = None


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
    suffixed = _QUANT_SUFFIX.fullmatch(name)
    for path, quant in [(name, None), *([(suffixed[1], suffixed[2].upper())] if suffixed else [])]:
        if local := _existing(path):
            return LocalName(local, quant)
    if name.startswith(("/", ".", "~")) or "\\" in name:
        raise BadInput(f"The model file or folder {Path(name).name!r} does not exist.")
    return parse_hub_name(name)


def is_repository(name: str) -> bool:
    return bool((match := _HUB.fullmatch(name)) and match["repo"] == name)


def parse_hub_name(name: str) -> HubName:
    if page := _HUB_PAGE.fullmatch(name):
        name = page[1] + page[2].rstrip("/")
    match = _HUB.fullmatch(name) if len(name) < 500 else None
    if not match:
        raise BadInput(
            f"{name[:100]!r} is not a model name. Use owner/repo, owner/repo:QUANT, owner/repo/file.gguf, "
            "or a file or folder that exists."
        )
    return HubName(match["repo"], match["file"], match["quant"] and match["quant"].upper())


def display_name(name: str) -> str:
    """What visitors may see: no folder of the host, and no address or key of a remote server."""
    try:
        parsed = parse_name(name)
    except BadInput:
        return Path(name).name
    match parsed:
        case HubName(repo, file, quant):
            return repo + (f"/{file}" if file else "") + (f":{quant}" if quant else "")
        case LocalName(path, quant):
            return path.name + (f":{quant}" if quant else "")
        case PrefixedName("remote", target):
            return target.partition("#")[2] or "remote"
        case PrefixedName(_, target):
            return Path(target).name


def _existing(text: str) -> Path | None:
    try:
        path = Path(text).expanduser()
        return path.absolute() if text and path.exists() else None
    except (OSError, ValueError, RuntimeError):
        return None
