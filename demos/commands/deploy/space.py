"""One Space on the Hub: reserving it, committing to it, and following it until it serves."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Literal, cast

import httpx2
from huggingface_hub import (
    CommitOperation,
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    SpaceHardware,
    SpaceInfo,
    get_token,
)
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

from demos.commands.deploy.contents import Files
from demos.commands.deploy.hardware import CPU_BASIC, ZERO_GPU, check_usable
from engines import Unavailable
from engines.internal import ROLES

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
PLANS = (
    "CPU hardware and protected visibility need a paid plan. A free account can have two Spaces on ZeroGPU "
    f"(--hardware {ZERO_GPU}), once it is 30 days old and its email address is verified."
)

Visibility = Literal["public", "protected", "private"]


class Forbidden(Unavailable):
    """The account's plan, or its token, does not allow what was asked."""


class Space:
    """A Space that may not exist yet. `files` and `secrets` are those that it was found with."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.hardware = CPU_BASIC
        self.visibility: Visibility = "public"
        self.files: list[str] = []
        self.secrets: set[str] = set()  # their names
        self._hub = HfApi()
        self.address = f"{self._hub.endpoint}/spaces/{name}"
        with _explained():
            self.is_new = not self._hub.repo_exists(name, repo_type="space")
            if not self.is_new:
                self.files = [sibling.rfilename for sibling in self._refresh().siblings or []]
                self.secrets = set(self._hub.get_space_secrets(name))

    @contextmanager
    def reserved(
        self, hardware: str | None, visibility: Visibility | None, report: Callable[[str], None]
    ) -> Iterator[None]:
        """Make the Space if it is new, and give it the hardware. If the block fails, that is undone.

        Plans, quotas and billing decide what an account may have, and asking for it is the only sure way to find out.
        """
        undo: Callable[[], object] | None = None
        if self.is_new:
            self._create(hardware, visibility)
            undo = partial(self._hub.delete_repo, self.name, repo_type="space")
        elif hardware and hardware != self.hardware:
            undo = partial(self._request_hardware, self.hardware)
            self._request_hardware(hardware)
        else:
            check_usable(self.hardware)
        try:
            with _explained():
                self._refresh()
            yield
        except BaseException:
            try:
                with _explained():
                    if undo:
                        undo()
            except Unavailable as error:
                report(f"{self.address} is left with {self.hardware} hardware. {error}")
            raise

    def set_visibility(self, visibility: Visibility) -> None:
        if visibility != self.visibility:
            with _explained(PLANS):
                self._hub.update_repo_settings(self.name, visibility=visibility, repo_type="space")
                self._refresh()
        if visibility != self.visibility:
            raise Unavailable(f"The Hub did not make the Space {visibility}: it is {self.visibility}.")

    def set_secrets(self, secrets: Mapping[str, str]) -> None:
        with _explained():
            for variable, secret in secrets.items():
                self._hub.add_space_secret(self.name, variable, secret)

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

    def _create(self, hardware: str | None, visibility: Visibility | None) -> None:
        """It fails if the Space exists, so that `reserved` never deletes one that it did not make."""
        create = partial(self._hub.create_repo, self.name, repo_type="space", space_sdk="gradio", visibility=visibility)
        if not hardware:
            with suppress(Forbidden), _explained():
                create()
                return
        with _explained(PLANS):
            create(space_hardware=cast(SpaceHardware, hardware or ZERO_GPU))

    def _request_hardware(self, hardware: str) -> None:
        with _explained(PLANS):
            self._hub.request_space_hardware(self.name, cast(SpaceHardware, hardware))

    def _refresh(self) -> SpaceInfo:
        info = self._hub.space_info(self.name, expand=["private", "runtime", "siblings", "visibility"])
        self.visibility = info.visibility or ("private" if info.private else "public")
        if info.runtime:
            self.hardware = info.runtime.requested_hardware or info.runtime.hardware or self.hardware
        return info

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
def _explained(advice: str = "") -> Iterator[None]:
    """`advice` is for a refusal that the account's plan may have caused."""
    try:
        yield
    except HfHubHTTPError as error:
        status = error.response.status_code
        reason = (error.server_message or "no reason given").rstrip(".")
        sentences = [f"The Hub refused with status {status}: {reason}."]
        if status in (401, 403):
            sentences.append("Log in with `hf auth login`, using a token that can write.")
        if status in (402, 403):
            raise Forbidden(" ".join([*sentences, advice]).strip()) from None
        raise Unavailable(" ".join(sentences)) from None
    except (httpx2.TransportError, OfflineModeIsEnabled):
        raise Unavailable("The Hub cannot be reached. Are you offline?") from None
    except (ValueError, RuntimeError, ConnectionError) as error:  # a card that it rejects, or a failed upload
        raise Unavailable(f"The Hub did not take the files. {error}") from None
