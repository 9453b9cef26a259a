"""Votes in a private dataset on the Hub."""

import logging
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import httpx2
from huggingface_hub import CommitScheduler, HfApi
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError

from demos.feedback.records import FILES
from engines import BadInput, Unavailable

COMMIT_MINUTES = 2  # the Hub limits a repository's commits, and every replica makes its own
TIMEOUT_SECONDS = 10
HUB_ERRORS = (httpx2.HTTPError, OSError)

log = logging.getLogger("quartet")


class PrivateHub(HfApi):
    """What the scheduler commits through. It writes to no dataset that is public, or has become so."""

    def create_repo(self, repo_id: str, **_: Any) -> Any:
        """The scheduler calls this as it starts, and would not start during an outage. Each commit does it instead."""
        return SimpleNamespace(repo_id=repo_id)

    def create_commit(self, repo_id: str, **options: Any) -> Any:  # type: ignore[override]
        self.ensure_private(repo_id)
        return super().create_commit(repo_id, **options)

    def ensure_private(self, name: str) -> None:
        try:
            info = self.dataset_info(name, timeout=TIMEOUT_SECONDS)
        except RepositoryNotFoundError:
            super().create_repo(name, repo_type="dataset", private=True, exist_ok=True)
            info = self.dataset_info(name, timeout=TIMEOUT_SECONDS)
        if not info.private:
            raise BadInput(f"The dataset {name} is public, and feedback holds conversations. Make it private.")


def start_uploading(name: str, folder: Path) -> CommitScheduler:
    """Commits what has changed in `folder`: now, every few minutes, and as the program ends."""
    hub = PrivateHub()
    try:
        hub.ensure_private(name)
        hub.auth_check(name, repo_type="dataset", write=True)
    except HUB_ERRORS as error:
        if _is_refusal(error):
            raise BadInput(
                f"Feedback needs a token that can write to the dataset {name}. Put it in HF_TOKEN."
            ) from None
        log.warning("The Hub cannot be reached. Votes wait in %s until it can.", folder)
    return CommitScheduler(
        repo_id=name, repo_type="dataset", folder_path=folder, allow_patterns=FILES, every=COMMIT_MINUTES, hf_api=hub
    )


def download_votes(name: str, folder: Path, skip: Collection[str]) -> list[Path]:
    """The dataset's files of votes, but for those named in `skip`."""
    hub = HfApi()
    try:
        info = hub.dataset_info(name, timeout=TIMEOUT_SECONDS)
        files = [each.rfilename for each in info.siblings or [] if fnmatch(each.rfilename, FILES)]
        return [
            Path(hub.hf_hub_download(name, file, repo_type="dataset", revision=info.sha, local_dir=folder))
            for file in files
            if file not in skip
        ]
    except HUB_ERRORS as error:
        if _is_refusal(error) or isinstance(error, RepositoryNotFoundError):
            raise BadInput(f"The dataset {name} does not exist, or this login to the Hub cannot read it.") from None
        raise Unavailable(f"The Hub cannot be reached, so the votes in {name} cannot be counted.") from None


def _is_refusal(error: Exception) -> bool:
    return isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403)
