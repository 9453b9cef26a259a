"""From an adapter to a GGUF file that llama.cpp can apply."""

from pathlib import Path

from engines.models import peft
from engines.models.convert import lora
from engines.models.convert.checkpoint import read_json
from engines.models.convert.plan import CONVERTER_VERSION
from engines.models.files import Adapter, Base, ModelFiles
from engines.models.hub import Repository
from engines.models.names import HubName, LocalName, parse_name
from engines.models.selection import local_source
from engines.models.sources import Source, Subfolder
from engines.models.store import NameRecord, build_once, slug
from engines.types.errors import Unavailable


def converted(adapter: Adapter, base: Base) -> Path:
    """For an adapter that is served as a model, whose files are on disk already."""
    return _convert(peft.folder_of(adapter.files), base, adapter.spec.cache_dir)


def resolve_adapter(name: str, base: Base, cache_dir: Path) -> Path:
    """`name` is a PEFT folder or a GGUF file, here or on the Hub. Once on disk, it needs no network."""
    parsed = parse_name(name)
    if isinstance(parsed, LocalName):
        return _gather(*local_source(parsed), base, cache_dir)
    if not isinstance(parsed, HubName):
        raise Unavailable("An adapter is a folder, a GGUF file or a repository on the Hub.")
    record = NameRecord(cache_dir, f"checked adapter {name} {base} v{CONVERTER_VERSION}")
    if known := record.load():
        return known.weights[0]
    path = _gather(Repository(parsed, lambda _: None, cache_dir), parsed.file, base, cache_dir)
    record.save(ModelFiles("llama", (path,)))
    return path


def _gather(source: Source, named: str | None, base: Base, cache_dir: Path) -> Path:
    if named and named.endswith(".gguf"):
        return source.fetch(named)
    folder = Subfolder(source, f"{named}/" if named and named not in source.files else "")
    if {peft.CONFIG, peft.WEIGHTS} <= set(folder.files):
        return _convert(folder, base, cache_dir)
    ready_made = [file for file in folder.files if file.endswith(".gguf")]
    if len(ready_made) != 1:
        raise Unavailable(f"{folder.label} holds neither {peft.WEIGHTS} with its config, nor exactly one GGUF file.")
    return folder.fetch(ready_made[0])


def _convert(source: Source, base: Base, cache_dir: Path) -> Path:
    peft.check(read_json(source.fetch(peft.CONFIG)), source.label)

    def write(path: Path) -> None:
        lora.write(lora.read(source), base, path)

    revision = source.revision([peft.CONFIG, peft.WEIGHTS])[:12]
    version = f"{revision}-{base.architecture}-{base.head_width}-v{CONVERTER_VERSION}"
    return build_once(cache_dir / "converted" / slug(source.label) / version / "adapter.gguf", write)
