"""The model files and reference data that the suites share."""

import csv
import subprocess
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from huggingface_hub import snapshot_download

from benchmarks.harness import OPENVINO_PYTHON, ROOT, NeedsData, Options
from engines import Limits, Quartet, Settings
from engines.media.audio import Recording
from engines.models.files import ModelFiles
from engines.models.resolve import resolve
from engines.types.messages import Floats
from engines.types.roles import Role

EXAMPLES = ROOT / "assets" / "examples"
# Real prose that every installation has: some 4,000 words of Python's language reference.
PROSE_TOPICS = ("objects", "execmodel", "import", "customization")


def prose() -> str:
    """With its lines joined into paragraphs."""
    paragraphs = "\n\n".join(topics[name] for name in PROSE_TOPICS).split("\n\n")
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)


def files_of(name: str, role: Role) -> ModelFiles:
    """The very files that Quartet serves, for a peer to open."""
    with closing(Quartet(Settings(chat=(), vision=None, speech=None))) as quartet:
        return resolve(quartet.pool.add(name, role).spec, lambda _: None)


def exported(repository: str, label: str, command: Callable[[str, Path], Sequence[object]]) -> Path:
    """A checkpoint in a peer's own format, made once by that peer's `command(source, target)`."""
    target = Settings().cache_dir / "benchmarks" / label
    if not target.exists():
        source = snapshot_download(repository, allow_patterns=["*.json", "*.txt", "*.jinja", "model.safetensors"])
        partial = target.with_suffix(".partial")
        target.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*map(str, command(source, partial))], check=True, cwd=target.parent, capture_output=True)
        partial.rename(target)
    return target


def for_openvino(repository: str, task: str) -> Path:
    """With weights of 8 bits, as Quartet's have."""
    exporter = [OPENVINO_PYTHON.with_name("optimum-cli"), "export", "openvino", "--weight-format", "int8"]
    return exported(
        repository, f"openvino-{task}", lambda source, target: [*exporter, "--task", task, "--model", source, target]
    )


def manifest(options: Options, kind: str) -> list[dict[str, str]]:
    """Its rows, each with the `path` of its file."""
    if not options.data:
        raise NeedsData(kind)
    with (options.data / kind / "manifest.tsv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [row | {"path": str(options.data / kind / row["file"])} for row in rows]


def samples_of(recording: Path) -> Floats:
    return np.concatenate(list(Recording(recording, Limits()).blocks()))
