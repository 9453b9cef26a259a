"""A folder that serves the same page and models on another machine."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from engines.bundle.checks import CheckedModel, check_local, check_on_hub
from engines.bundle.config_text import ConfigWriter
from engines.bundle.export import SUFFIXES, export
from engines.config import DEFAULT_CONFIG
from engines.installation import PREFIX, ROOT
from engines.models.hub import HubUnreachable, Repository
from engines.models.names import HubName, LocalName, PrefixedName, display_name, likeness, parse_name
from engines.models.resolve import draft_spec
from engines.models.selection import local_source
from engines.quartet import Quartet
from engines.supervisor.model import Model
from engines.types.catalogue import DEFAULT_QUANT
from engines.types.errors import BadInput, QuartetError, Unavailable
from engines.types.model import WorkerSpec
from engines.types.roles import ROLES
from engines.types.settings import ModelSettings, Settings

PROGRAM = ("app.py", "LICENSE", "README.md", "requirements.txt", "assets", "demos", "engines", "native")
CARRIED = "files"  # the folder for what the settings name on this machine
_ADAPTER_FILE = re.compile(r"adapter_config\.json|adapter_model\.safetensors|[^/]+\.gguf")


class Bundle:
    """Quartet's program laid out as in a checkout, a quartet.toml, and the local files that it names.

    Making one checks every model that the settings serve, and raises if one could not start. It downloads no
    weights, and holds no credential. `token` is the one that the other machine will have for the Hub.
    With `offline_ok`, a Hub that cannot be reached gives a notice instead.
    A local checkpoint goes along converted. `before_converting` is told of each, and may refuse it.
    """

    def __init__(
        self,
        settings: Settings,
        token: str | None = None,
        *,
        offline_ok: bool = False,
        before_converting: Callable[[CheckedModel], object] = lambda _: None,
    ) -> None:
        self.files: dict[str, bytes | Path] = dict(_program())  # by path in the folder
        self.models: list[CheckedModel] = []
        self.local_weights: list[str] = []  # the names of the models, projectors and adapters among the files
        self.notices: list[str] = []
        self._token = token
        self._before_converting = before_converting
        self._settings = settings
        self._conversions = tempfile.TemporaryDirectory(prefix="quartet-bundle-")  # removed with the bundle
        self._places: dict[tuple[Path, str | None], str] = {}
        self._new_names: dict[str, str] = {}
        self._options: dict[str, ModelSettings] = {}
        faults = []
        pool = Quartet(settings).pool
        for model in [*pool.models, pool.reader] if settings.ocr else pool.models:
            traits = ROLES[model.spec.role]
            try:
                self._add(model, settings.models.get(model.spec.name))
            except QuartetError as error:
                if offline_ok and isinstance(error, HubUnreachable):
                    self.notices.append(f"{model.name} was not checked, since the Hub cannot be reached.")
                elif traits.optional:
                    self.notices.append(f"There will be no {model.spec.role} model. {error}")
                    del self._new_names[model.spec.name]
                else:
                    faults.append(f"The {model.spec.role} model {model.name} would not start. {error}")
        if faults:
            raise Unavailable("\n".join(faults))
        writer = ConfigWriter(self._carry)
        self.files[DEFAULT_CONFIG.name] = writer.text(settings, self._new_names, self._options).encode()
        if writer.left_out:
            self.notices.append(f"Left out, as settings of this machine: {', '.join(sorted(writer.left_out))}.")

    @property
    def carried(self) -> list[str]:
        """The paths of the files that come from this machine, and are no part of Quartet."""
        return [path for path in self.files if path.startswith(f"{CARRIED}/")]

    def owns(self, path: str) -> bool:
        """Whether a file of the folder is Quartet's to replace, and not one that its owner added."""
        return path.partition("/")[0] in (*PROGRAM, CARRIED)

    def _add(self, model: Model, options: ModelSettings | None) -> None:
        written = model.spec.name
        self._new_names[written] = written
        checked, self._new_names[written] = self._check(model.spec, model.name)
        if options and options.draft:
            draft, new_name = self._check(draft_spec(model.spec), display_name(options.draft))
            options = replace(options, draft=new_name)
            checked = checked.beside(draft)
        if checked.base:
            name = self._served_base(checked.base)
            base, new_name = self._check(replace(model.spec, name=name, options=ModelSettings()), display_name(name))
            options = replace(options or ModelSettings(), base=new_name)
            checked = checked.beside(base)
        if options and options.projector and options.projector not in checked.files:
            projector = Path(options.projector).expanduser()
            self.local_weights.append(projector.name)
            options = replace(options, projector=self._carry(projector))
        if options and options.loras:
            adapters = {label: parse_name(adapter) for label, adapter in options.loras.items()}
            on_hub = [adapter for adapter in adapters.values() if isinstance(adapter, HubName)]
            repositories = [
                Repository(adapter, lambda _: None, model.spec.cache_dir, self._token) for adapter in on_hub
            ]
            if any(repository.restricted for repository in repositories):
                checked = replace(checked, restricted=True)
            options = replace(options, loras={label: self._adapter(adapter) for label, adapter in adapters.items()})
        if options:
            self._options[written] = options
        self.models.append(checked)

    def _check(self, spec: WorkerSpec, label: str) -> tuple[CheckedModel, str]:
        """Also returns its name on the other machine."""
        name = parse_name(spec.name)
        if isinstance(name, HubName):
            return check_on_hub(name, spec, label, self._token), spec.name
        if isinstance(name, PrefixedName) or name.path.suffix == ".bmodel":
            raise BadInput("A remote server or a Sophgo device cannot be taken along.")
        checked = check_local(name, spec, label)
        if checked.converted and spec.role in SUFFIXES:
            return self._carry_converted(name, spec, checked)
        return checked, self._carry_model(name, checked.files)

    def _served_base(self, base: str) -> str:
        """The server's own name for it, if it has one, so that the two share a worker on the other machine too."""
        served = (name for name in self._settings.chat if likeness(name, base))
        return max(served, key=lambda name: likeness(name, base), default=base)

    def _carry_converted(self, name: LocalName, spec: WorkerSpec, checked: CheckedModel) -> tuple[CheckedModel, str]:
        """The file goes into a folder named as the checkpoint's is, so the model keeps its name."""
        place = f"{self._place(name.path, name.quant)}/{name.path.name}"
        folder = Path(self._conversions.name, place)
        if not folder.exists():
            self._before_converting(checked)
            folder.mkdir(parents=True)
            file = folder / f"ggml-model-{name.quant or DEFAULT_QUANT}{SUFFIXES[spec.role]}"
            with closing(Quartet(self._settings)) as quartet:
                export(quartet.pool.add(spec.name, spec.role), file)
            self.local_weights.append(name.path.name)
        self.files |= {f"{place}/{file.name}": file for file in folder.iterdir()}
        converted = check_local(LocalName(folder), spec, checked.name)
        return converted, f"./{place}:{name.quant}" if name.quant else f"./{place}"

    def _adapter(self, name: HubName | LocalName | PrefixedName) -> str:
        """Its name on the other machine."""
        if isinstance(name, PrefixedName):
            raise BadInput("An adapter is a folder, a GGUF file or a repository on the Hub.")
        if isinstance(name, HubName):
            return str(name)
        folder, named = local_source(name)
        if named and named.endswith(".gguf"):
            return self._carry_model(name, [named])
        return self._carry_model(name, [file for file in folder.files if _ADAPTER_FILE.fullmatch(file)])

    def _carry_model(self, name: LocalName, used: Sequence[str]) -> str:
        """Only the files that are used go along, and so no optimiser state. Returns the model's new name."""
        folder, named = local_source(name)
        self.local_weights.append(name.path.name)
        place = self._place(name.path)
        if not named:
            place += f"/{folder.label}"
        self.files |= {f"{place}/{file}": folder.fetch(file) for file in used}
        path = f"./{place}/{named}" if named else f"./{place}"
        return f"{path}:{name.quant}" if name.quant else path

    def _carry(self, path: Path) -> str:
        if not path.is_file():
            raise BadInput(f"The settings name the file {path}, which does not exist.")
        place = f"{self._place(path)}/{path.name}"
        self.files[place] = path
        return place

    def _place(self, path: Path, quant: str | None = None) -> str:
        """A folder of its own for each, since the page shows files' names, and two may have the same."""
        return self._places.setdefault((path.absolute(), quant), f"{CARRIED}/{len(self._places) + 1}")


def _program() -> Iterator[tuple[str, bytes]]:
    for path in sorted(path for name in PROGRAM for path in (ROOT / name, *(ROOT / name).rglob("*"))):
        relative = path.relative_to(ROOT)
        if not path.is_file() or any(part.startswith((".", "__pycache__")) for part in relative.parts):
            continue
        data = path.read_bytes()
        if PREFIX and path.suffix == ".py":  # undo what building the wheel did
            data = re.sub(rb"(?m)^( *from )quartet\.", rb"\1", data)
        yield relative.as_posix(), data
