"""Publishing Quartet as a Hugging Face Space."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from engines import (
    CONFIG_VERSION,
    DEFAULT_CONFIG,
    ROOT,
    BadInput,
    HubName,
    ModelSettings,
    Settings,
    Unavailable,
    is_repository,
    parse_name,
)

PREBUILT_WHEELS = "https://abetlen.github.io/llama-cpp-python/whl/cpu"
FOLDERS = ("assets", "demos", "engines", "native")


def space_files(settings: Settings) -> dict[str, bytes]:
    """By path. No credential is among them."""
    names = [*settings.chat, *filter(None, (settings.vision, settings.speech))]
    repositories = list(dict.fromkeys(map(_repository, names)))
    paths = [ROOT / "app.py", ROOT / "LICENSE", *(path for name in FOLDERS for path in (ROOT / name).rglob("*"))]
    kept = (path for path in paths if path.is_file() and "__pycache__" not in path.parts)
    files = {path.relative_to(ROOT).as_posix(): path.read_bytes() for path in kept}
    # A source build is still the fall-back, should the index lack a wheel of the pinned version.
    requirements = f"--extra-index-url {PREBUILT_WHEELS}\n--prefer-binary\n" + (ROOT / "requirements.txt").read_text()
    texts = {
        "requirements.txt": requirements,
        "README.md": _readme(repositories),
        DEFAULT_CONFIG.name: "\n".join(_config(settings, names)) + "\n",
    }
    return files | {name: text.encode() for name, text in texts.items()}


def write_space(files: Mapping[str, bytes], folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder.")
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def publish_space(files: Mapping[str, bytes], name: str, settings: Settings) -> str:
    """Returns the Space's address. The login and the key become its secrets before any code is there to run."""
    import httpx2
    from huggingface_hub import CommitOperationAdd, HfApi
    from huggingface_hub.errors import HfHubHTTPError

    hub = HfApi()
    try:
        address = hub.create_repo(name, repo_type="space", space_sdk="gradio", exist_ok=True)
        for variable, secret in (("QUARTET_AUTH", settings.auth), ("QUARTET_API_KEY", settings.api_key)):
            if secret:
                hub.add_space_secret(name, variable, secret)
        additions = [CommitOperationAdd(path, data) for path, data in files.items()]
        hub.create_commit(name, additions, commit_message="Deploy Quartet", repo_type="space")
    except HfHubHTTPError as error:
        status, reason = error.response.status_code, error.server_message or "no reason given"
        hint = " Log in with `hf auth login`, using a token that can write." * (status in (401, 403))
        raise Unavailable(f"The Hub refused with status {status}: {reason}.{hint}") from None
    except httpx2.TransportError:
        raise Unavailable("The Hub cannot be reached. Are you offline?") from None
    return str(address)


def check_space_name(name: str) -> None:
    if not is_repository(name):
        raise BadInput(f"A Space is named OWNER/NAME, not {name!r}.")


def _repository(name: str) -> str:
    if not isinstance(parsed := parse_name(name), HubName):
        raise BadInput("deploy takes models from the Hub only. Upload a local model there first.")
    return parsed.repo


def _readme(repositories: list[str]) -> str:
    """The project's own front matter, with the chosen models."""
    front = (ROOT / "README.md").read_text(encoding="utf-8").split("---\n")[1]
    front = re.sub(r"(?m)^models:.*\n(?: .*\n)*", "", front) + f"models: {json.dumps(repositories)}\n"
    return f"---\n{front}---\n\n# Quartet\n\nThe models and settings of this Space are in `{DEFAULT_CONFIG.name}`.\n"


def _config(settings: Settings, names: list[str]) -> Iterator[str]:
    """JSON's strings, numbers, booleans and lists are TOML's too."""

    def entries(values: Mapping[str, object], usual: Mapping[str, object]) -> Iterator[str]:
        changed = {key: value for key, value in values.items() if value != usual.get(key) and key != "remote_key"}
        return (f"{key} = {json.dumps(value, ensure_ascii=False, default=str)}" for key, value in changed.items())

    models = {"chat": settings.chat, "vision": settings.vision or "none", "speech": settings.speech or "none"}
    yield from entries({"version": CONFIG_VERSION, **models, "context": settings.context}, {})
    yield "\n[limits]"
    yield from entries(asdict(settings.limits), asdict(Settings().limits))
    for name in sorted(settings.models.keys() & names):
        yield f"\n[models.{json.dumps(name)}]"
        yield from entries(asdict(settings.models[name]), asdict(ModelSettings()))
