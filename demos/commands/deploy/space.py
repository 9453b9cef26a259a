"""One Space on the Hub: what it holds, committing to it, and following it until it serves."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import httpx2
from engines.internal import ROLES
from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, SpaceInfo, get_token
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled, RepositoryNotFoundError

from demos.commands.deploy import hardware
from demos.commands.deploy.contents import Files
from engines import Unavailable

POLL_SECONDS = 2.0
STALE_SECONDS = 60.0  # for which the stage may still be that of the commit before
PATIENCE_SECONDS = 45 * 60.0  # a build that compiles llama.cpp takes about 20 minutes
LOG_LINES = 20
UNDER_WAY = {
    "BUILDING": "Building",
    "RUNNING_BUILDING": "Building",
    "APP_STARTING": "Starting",
    "RUNNING_APP_STARTING": "Starting",
}


class Space:
    """A Space that may not exist yet. The attributes describe it as it was found."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.hardware = hardware.DEFAULT
        self.files: list[str] = []
        self.secrets: set[str] = set()  # their names
        self._hub = HfApi()
        with _explained(), suppress(RepositoryNotFoundError):
            info = self._hub.space_info(name)
            self.files = [sibling.rfilename for sibling in info.siblings or []]
            if info.runtime:
                self.hardware = info.runtime.requested_hardware or info.runtime.hardware or self.hardware
            self.secrets = set(self._hub.get_space_secrets(name))

    def create(self, secrets: Mapping[str, str]) -> str:
        """Returns its address. Call it before `commit`, so that no code ever runs without its login."""
        with _explained():
            address = self._hub.create_repo(self.name, repo_type="space", space_sdk="gradio", exist_ok=True)
            for variable, secret in secrets.items():
                self._hub.add_space_secret(self.name, variable, secret)
        return str(address)

    def commit(self, files: Files, stale: list[str]) -> str:
        """The Hub says which files go to its large-file storage. Returns the commit's hash."""
        additions = [CommitOperationAdd(path, contents) for path, contents in files.items()]
        operations: list[CommitOperation] = [*additions, *map(CommitOperationDelete, stale)]
        with _explained():
            return self._hub.create_commit(
                self.name, operations, commit_message="Deploy Quartet", repo_type="space"
            ).oid

    def follow(self, commit: str, report: Callable[[str], None]) -> None:
        """Return once that commit runs and its models are ready, or raise with the reason why they are not."""
        began = time.monotonic()
        reported = ""
        while time.monotonic() - began < PATIENCE_SECONDS:
            is_current = bool(reported) or time.monotonic() - began > STALE_SECONDS
            with _explained(), _tolerating_outages():
                activity = self._activity(commit, is_current, report)
                if activity is None:
                    return
                if activity and activity != reported:
                    report(activity)
                    reported = activity
            time.sleep(POLL_SECONDS)
        raise Unavailable(f"The Space is still not up after {PATIENCE_SECONDS / 60:.0f} minutes. See its page.")

    def _activity(self, commit: str, is_current: bool, report: Callable[[str], None]) -> str | None:
        """What the Space is busy with: empty while that is not known, and None once it is up."""
        info = self._hub.space_info(self.name)
        if not info.runtime:
            return ""
        stage = info.runtime.stage
        if stage in UNDER_WAY:
            return UNDER_WAY[stage]
        if not is_current and info.runtime.raw.get("sha") != commit:
            return ""
        if stage != "RUNNING":
            cause = info.runtime.raw.get("errorMessage") or self._log(build=stage == "BUILD_ERROR")
            raise Unavailable(f"The Space did not come up: its state is {stage}.\n{cause}".strip())
        models = _health(info)["models"]
        if any(model["state"] == "loading" for model in models):
            return "Loading the models"
        for model in models:
            if model["state"] == "failed":
                fault = f"The Space runs, but {model['id']} did not load. {model['detail']}"
                if not ROLES[model["role"]].optional:
                    raise Unavailable(fault)
                report(fault)
        return None

    def _log(self, *, build: bool) -> str:
        with suppress(httpx2.HTTPError):
            return "".join(deque(self._hub.fetch_space_logs(self.name, build=build), LOG_LINES))
        return ""


def _health(info: SpaceInfo) -> Any:
    """Quartet answers 503 while a model loads, with the same body."""
    headers = {"Authorization": f"Bearer {get_token()}"} if info.private else {}
    response = httpx2.get(f"{info.host}/health", headers=headers, timeout=30)
    try:
        return {"models": response.json()["models"]}
    except (ValueError, KeyError):
        raise httpx2.ReadError("The Hub's proxy answered, and not Quartet.") from None


@contextmanager
def _tolerating_outages() -> Iterator[None]:
    """One failed question in a long wait says nothing of the build."""
    try:
        yield
    except httpx2.TransportError:
        pass
    except HfHubHTTPError as error:
        if error.response.status_code < 429:
            raise


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        status = error.response.status_code
        message = f"The Hub refused with status {status}: {error.server_message or 'no reason given'}."
        if status in (401, 403):
            message += " Log in with `hf auth login`, using a token that can write."
        raise Unavailable(message) from None
    except (httpx2.TransportError, OfflineModeIsEnabled):
        raise Unavailable("The Hub cannot be reached. Are you offline?") from None
    except (ValueError, RuntimeError, ConnectionError) as error:  # a card that it rejects, or a failed upload
        raise Unavailable(f"The Hub did not take the files. {error}") from None
