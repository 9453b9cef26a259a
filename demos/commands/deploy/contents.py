"""The files of a Space: a bundle, with the card, requirements and attributes that the Hub reads."""

import colorsys
import re
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from huggingface_hub import SpaceCard
from markdown_it import MarkdownIt
from PIL import ImageColor

from engines import BadInput, Settings
from engines.internal import Bundle, CheckedModel

Files = Mapping[str, bytes | Path]

PREBUILT_WHEELS = "https://abetlen.github.io/llama-cpp-python/whl/cpu"
# A Space is built on one CPU and run on another, so a source build gets AVX2 and nothing newer.
PORTABLE_BUILD = "--config-settings=cmake.define.GGML_NATIVE=OFF"
STORAGE_LIMIT = 10**9  # bytes in a Space's repository
PLAIN_FILE_LIMIT = 10**7  # bytes of a text file that git may hold itself
PRELOAD_LIMIT = 10  # entries. A model that is left out is downloaded at each start.
OWN_CACHE = 'cache_dir = "~/.quartet"  # preloading can leave ~/.cache read-only\n'
SHORT_DESCRIPTION_CHARS = 60
# The colours that a card may have, but gray, by their hues in degrees.
CARD_COLOURS = {"red": 0, "yellow": 45, "green": 150, "blue": 215, "indigo": 240, "purple": 275, "pink": 330}


def check_storage(size: int) -> None:
    if size > STORAGE_LIMIT:
        raise BadInput(
            f"The local files come to {size / 10**9:.1f} GB, and a Space holds 1 GB. "
            "Write the model's file with `convert`, publish it with `hf upload OWNER/REPO FILE`, "
            "and name that repository."
        )


def space_files(bundle: Bundle, settings: Settings) -> Files:
    files = dict(bundle.files)
    check_storage(sum(map(_size, files.values())))
    files["README.md"] = card(_text(files["README.md"]), settings, bundle.models).encode()
    listed = _text(files["requirements.txt"])
    if settings.voice:
        listed += _text(files["engines/voice/requirements.txt"])  # a Space installs from one file alone
    files["requirements.txt"] = requirements(listed).encode()
    files["quartet.toml"] = (OWN_CACHE + _text(files["quartet.toml"])).encode()
    files[".gitattributes"] = _attributes(files).encode()
    return files


def write_files(files: Files, folder: Path) -> None:
    for name, contents in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, Path):
            shutil.copyfile(contents, path)
        else:
            path.write_bytes(contents)


def requirements(listed: str) -> str:
    """A source build is the fall-back, should the index lack a wheel of the pinned version."""
    listed = re.sub(r"(?m)^llama-cpp-python==\S+", rf"\g<0> {PORTABLE_BUILD}", listed)
    return f"--extra-index-url {PREBUILT_WHEELS}\n--prefer-binary\n{listed}"


def card(readme: str, settings: Settings, models: Sequence[CheckedModel]) -> str:
    """The project's own front matter, made over for this page and these models."""
    models = [*models, *(companion for model in models for companion in model.companions)]
    data = SpaceCard(readme).data
    data["title"] = settings.title
    data["models"] = list(dict.fromkeys(model.repo for model in models if model.repo))
    data["preload_from_hub"] = _preloads(models) or None
    if settings.description is not None or settings.title != Settings.title:
        data["short_description"] = _summary(settings.description or "") or None
    if settings.accent:
        data["colorFrom"] = _card_colour(settings.accent)
        data["colorTo"] = data["colorFrom"]
    note = "This Space's settings are in `quartet.toml`. Its models run on the CPU, whatever the hardware."
    paragraphs = [f"# {settings.title}", settings.description, note]
    return f"---\n{data.to_yaml()}\n---\n\n" + "\n\n".join(filter(None, paragraphs)) + "\n"


def _preloads(models: Sequence[CheckedModel]) -> list[str]:
    """What the build downloads, so that a restart need not. A build has no token, and a line has no quoting."""
    lines = []
    for model in models:
        files = [file for file in model.files if not re.search(r"[\s,]", file)]
        if model.repo and files and not model.restricted:
            lines.append(" ".join(filter(None, [model.repo, ",".join(files), model.commit])))
    return list(dict.fromkeys(lines))[:PRELOAD_LIMIT]


def _summary(markdown: str) -> str:
    """The start of the first paragraph that has words, as plain text."""
    for block in MarkdownIt().parse(markdown):
        tokens = (token for token in block.children or () if token.type in ("text", "code_inline", "softbreak"))
        text = "".join(token.content if token.type != "softbreak" else " " for token in tokens).strip()
        if text:
            lines = textwrap.wrap(text, SHORT_DESCRIPTION_CHARS - 1)
            return text if len(text) <= SHORT_DESCRIPTION_CHARS else f"{lines[0]}…"
    return ""


def _card_colour(accent: str) -> str:
    hue, saturation, _ = colorsys.rgb_to_hsv(*ImageColor.getrgb(accent)[:3])
    if saturation < 0.2:
        return "gray"
    return min(CARD_COLOURS, key=lambda name: abs((hue * 360 - CARD_COLOURS[name] + 180) % 360 - 180))


def _attributes(files: Files) -> str:
    """The Hub refuses a git push that holds a binary or large file outside its large-file storage."""
    large = (name for name, contents in files.items() if _size(contents) > PLAIN_FILE_LIMIT or _is_binary(contents))
    patterns = sorted(re.sub(r"[^\w./-]", "?", name) for name in large)
    return "".join(f"{pattern} filter=lfs diff=lfs merge=lfs -text\n" for pattern in patterns)


def _size(contents: bytes | Path) -> int:
    return contents.stat().st_size if isinstance(contents, Path) else len(contents)


def _bytes(contents: bytes | Path) -> bytes:
    return contents.read_bytes() if isinstance(contents, Path) else contents


def _text(contents: bytes | Path) -> str:
    return _bytes(contents).decode()


def _is_binary(contents: bytes | Path) -> bool:
    return b"\0" in _bytes(contents)
