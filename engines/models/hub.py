"""A repository on the Hugging Face Hub as a source of files.

huggingface_hub is imported late throughout: it takes half a second, which a start from the cache is spared.
"""

import errno
import io
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from engines.models.names import HubName
from engines.models.sources import Report
from engines.types.errors import Unavailable
from engines.types.events import Progress
from engines.types.limits import MEGABYTE

REPORT_SECONDS = 0.25


class HubUnreachable(Unavailable):
    """Nothing is known to be wrong with the model itself."""


class Repository:
    """One commit of a repository, so that its files agree with each other."""

    def __init__(self, name: HubName, report: Report, cache_dir: Path, token: str | None = None) -> None:
        """`cache_dir` is Quartet's own. Without `token`, the user's own login is used if there is one."""
        from huggingface_hub import HfApi

        self.label = name.repo
        self._report = report
        self._spare_cache = cache_dir / "hub"
        os.environ.setdefault("HF_XET_CACHE", str(cache_dir / "xet"))  # Xet fails unless it can write there
        self._hub = HfApi(token=token)
        with _explained(name.repo):
            info = self._hub.model_info(name.repo, revision=name.revision, files_metadata=True, timeout=30)
        self._commit = info.sha or name.revision or "main"
        self._sizes = {sibling.rfilename: sibling.size for sibling in info.siblings or []}  # a mirror gives none
        self.files = sorted(self._sizes)
        self.restricted = bool(info.gated or info.private)

    def fetch(self, file: str) -> Path:
        path = self._download(file, again=False)
        if self._sizes[file] not in (None, path.stat().st_size):  # it was damaged in the cache
            path = self._download(file, again=True)
        return path

    def revision(self, files: list[str]) -> str:
        return self._commit

    def size(self, file: str) -> int:
        """Bytes. It asks as a download would, so it fails where a download would be refused."""
        from huggingface_hub import hf_hub_url

        with _explained(self.label):
            return self._hub.get_hf_file_metadata(url=hf_hub_url(self.label, file, revision=self._commit)).size or 0

    def _download(self, file: str, *, again: bool) -> Path:
        """The Hub's cache may be read-only, as after a Space's preload. What it lacks then goes to Quartet's."""
        self._report(Progress(f"Downloading {file}"))
        bar = _progress_bar(file, self._sizes[file], self._report)
        download = partial(
            self._hub.hf_hub_download, self.label, file, revision=self._commit, force_download=again, tqdm_class=bar
        )
        try:
            with _explained(self.label):
                return Path(download())
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS):
                raise
        with _explained(self.label):
            return Path(download(cache_dir=self._spare_cache))


def _progress_bar(file: str, size: int | None, report: Report) -> Any:
    """A class of bars that report as one. Xet makes two for a file: bytes received, and bytes written."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        furthest = 0.0  # bytes
        reported_at = 0.0

        def __init__(self, **options: Any) -> None:
            self.expected = size or options.get("total")  # Xet changes `total` as it goes
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())

        def update(self, n: float = 1) -> None:
            self.n += n
            Bar.furthest = max(Bar.furthest, self.n)
            if time.monotonic() - Bar.reported_at > REPORT_SECONDS:
                Bar.reported_at = time.monotonic()
                fraction = min(1, Bar.furthest / self.expected) if self.expected else None
                report(Progress(f"Downloading {file} ({Bar.furthest / MEGABYTE:,.0f} MB)", fraction))

    return Bar


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    import httpx2
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise Unavailable(f"{repo} is gated. Accept its terms on the Hub and set HF_TOKEN.") from None
    except errors.RepositoryNotFoundError:
        raise Unavailable(f"{repo} is missing from the Hub. Check the name; if it is private, set HF_TOKEN.") from None
    except errors.RevisionNotFoundError:
        raise Unavailable(f"{repo} has no such branch, tag or commit.") from None
    except errors.HfHubHTTPError as error:
        raise Unavailable(f"The Hub refused {repo} with status {error.response.status_code}.") from None
    except (httpx2.RemoteProtocolError, httpx2.ReadError):
        raise Unavailable(f"The download of {repo} was cut short. Retry to fetch it again.") from None
    except (errors.OfflineModeIsEnabled, errors.LocalEntryNotFoundError, httpx2.TransportError):
        raise HubUnreachable(f"{repo} is not in the cache and the Hub cannot be reached. Are you offline?") from None
    except (OSError, RuntimeError) as error:
        if getattr(error, "errno", None):
            raise
        raise _failed_download(repo, str(error)) from error


def _failed_download(repo: str, message: str) -> Exception:
    """Xet's errors are bare texts. They hold signed addresses and paths, so only the cause is passed on."""
    if "Consistency check failed" in message:
        return Unavailable(f"A file of {repo} arrived truncated. Retry to fetch it again.")
    number = re.search(r"os error (\d+)", message)
    if number and int(number[1]) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
        return OSError(int(number[1]), os.strerror(int(number[1])))
    status = re.search(r"\b[45]\d\d [A-Z][A-Za-z ]+", message)
    cause = f"answered {status[0].strip()}" if status else "cannot be reached, or broke off"
    return Unavailable(
        f"The download of {repo} failed: the Hub's file storage {cause}. "
        "Retry, or set HF_HUB_DISABLE_XET=1 to download by plain HTTP."
    )
