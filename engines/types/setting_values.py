"""The kinds of value that settings have, and the ways that people write each."""

import re
from pathlib import Path
from typing import Annotated, Literal

from PIL import ImageColor
from pydantic import AfterValidator, BeforeValidator, Field

from engines.types.page import Tab

DATASET_PREFIX = "hf:"
KEY_CHARS = 16  # at least, in a key that any visitor can try to guess


def _optional_text(value: object) -> object:
    return None if value == "" else value


def _model_name(value: object) -> object:
    if not isinstance(value, str):
        return value
    return None if value.strip().lower() in ("", "none") else value.strip()


def _model_names(value: object) -> object:
    """One name stands for a list of one."""
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple):
        return value
    return [name for name in map(_model_name, names) if name is not None]


def _login(value: str | None) -> str | None:
    if value and not re.fullmatch(r"[^:]+:.+", value):
        raise ValueError("it should be USER:PASSWORD")
    return value


def _pair(names: tuple[str, ...]) -> tuple[str, ...]:
    if names and (len(names) != 2 or names[0] == names[1]):
        raise ValueError("it should name two different models")
    return names


def _feedback_place(value: str | None) -> str | None:
    if value and value.startswith(DATASET_PREFIX) and not re.fullmatch(r"hf:\w[\w.-]*/\w[\w.-]*", value, re.ASCII):
        raise ValueError("it should be a folder, or hf:OWNER/DATASET")
    return value


def _long_key(value: str | None) -> str | None:
    if value and len(value) < KEY_CHARS:
        raise ValueError(f"it should have at least {KEY_CHARS} characters")
    return value


def _words(value: object) -> object:
    """A flag or a variable gives a list with commas between."""
    return re.findall(r"[^,\s]+", value.lower()) if isinstance(value, str) else value


def _distinct(tabs: tuple[Tab, ...]) -> tuple[Tab, ...]:
    if not tabs or len(set(tabs)) < len(tabs):
        raise ValueError("it should name at least one tab, and none twice")
    return tabs


def _origin(value: str) -> str:
    """As a browser sends it: in lower case, with no slash and no default port."""
    origin = value.strip().lower().removesuffix("/")
    if not re.fullmatch(r"\*|null|[a-z][a-z0-9+.-]*://[a-z0-9*_.:-]+", origin):
        raise ValueError("it should be a site such as https://example.com, with no path, or *")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


def _host_name(value: str) -> str:
    """Without its port, which is never compared."""
    name = re.fullmatch(r"([a-z0-9*_.-]+)(:\d+)?", value.strip().lower())
    if not name:
        raise ValueError("it should be a name such as example.com or *.example.com, or *")
    return name[1]


def _hex_colour(value: str) -> str:
    try:
        red, green, blue = ImageColor.getrgb(value.strip())[:3]
    except ValueError:
        raise ValueError("it should be a colour's CSS name, or #rrggbb") from None
    return f"#{red:02x}{green:02x}{blue:02x}"


Tabs = Annotated[tuple[Tab, ...], BeforeValidator(_words), AfterValidator(_distinct)]
Origins = Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], BeforeValidator(_words)]
HostNames = Annotated[tuple[Annotated[str, AfterValidator(_host_name)], ...], BeforeValidator(_words)]
Colour = Annotated[str, AfterValidator(_hex_colour)]
ModelName = Annotated[str | None, BeforeValidator(_model_name)]
ModelNames = Annotated[tuple[str, ...], BeforeValidator(_model_names)]
ModelPair = Annotated[ModelNames, AfterValidator(_pair)]
FeedbackPlace = Annotated[str | None, BeforeValidator(_optional_text), AfterValidator(_feedback_place)]
Secret = Annotated[str | None, BeforeValidator(_optional_text)]
LongKey = Annotated[Secret, AfterValidator(_long_key)]
Login = Annotated[Secret, AfterValidator(_login)]
HomePath = Annotated[Path, AfterValidator(Path.expanduser)]
Positive = Annotated[int, Field(gt=0)]
GpuLayers = Annotated[int, Field(ge=0)] | Literal["auto"]
