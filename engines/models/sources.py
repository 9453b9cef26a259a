"""Where a model's files come from: a repository on the Hub, or a folder."""

import hashlib
import io
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

from engines.types.errors import Unavailable
from engines.types.events import Progress
from engines.types.limits import MEGABYTE

Report = Callable[[Progress], None]


class Source(Protocol):
    label: str
    files: list[str]

    def fetch(self, file: str) -> Path: ...

    def revision(self, files: list[str]) -> str:
        """Changes whenever one of these files does."""


def require(source: Source, files: Iterable[str]) -> None:
    """Call it before fetching any, so that a download is never wasted."""
    for file in files:
        if file not in source.files:
            raise Unavailable(f"{PurePosixPath(file).name} is missing from {source.label}.")


class Folder:
    def __init__(self, root: Path, depth: int = 2) -> None:
        self.root, self.label = root, root.name
        found = (path for level in range(depth) for path in root.glob("*/" * level + "*"))
        self.files = sorted(path.relative_to(root).as_posix() for path in found if path.is_file())

    def fetch(self, file: str) -> Path:
        return self.root / file

    def revision(self, files: list[str]) -> str:
        stamps = [(file, (stat := self.fetch(file).stat()).st_size, stat.st_mtime_ns) for file in files]
        return hashlib.sha256(repr((self.root, stamps)).encode()).hexdigest()


class Repository:
    """One commit of a repository, so that its files agree with each other."""

    def __init__(self, repo: str, report: Report) -> None:
        from huggingface_hub import HfApi  # half a second that a start from the cache is spared

        self.label, self._report = repo, report
        with _explained(repo):
            info = HfApi().model_info(repo, timeout=30)
        self._commit = info.sha or "main"
        self.files = sorted(sibling.rfilename for sibling in info.siblings or [])

    def fetch(self, file: str) -> Path:
        from huggingface_hub import hf_hub_download

        self._report(Progress(f"Downloading {file}"))
        with _explained(self.label):
            bar = _progress_bar(file, self._report)
            return Path(hf_hub_download(self.label, file, revision=self._commit, tqdm_class=bar))

    def revision(self, files: list[str]) -> str:
        return self._commit


def _progress_bar(file: str, report: Report) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        reported = 0.0

        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())

        def update(self, n: float = 1) -> None:
            self.n += n
            if time.monotonic() - self.reported > 0.25:
                self.reported = time.monotonic()
                fraction = self.n / self.total if self.total else None
                report(Progress(f"Downloading {file} ({self.n / MEGABYTE:,.0f} MB)", fraction))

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
    except errors.HfHubHTTPError as error:
        raise Unavailable(f"The Hub refused {repo} with status {error.response.status_code}.") from None
    except (httpx2.RemoteProtocolError, httpx2.ReadError):
        raise Unavailable(f"The download of {repo} was cut short. Retry to fetch it again.") from None
    except (errors.OfflineModeIsEnabled, errors.LocalEntryNotFoundError, httpx2.TransportError):
        raise Unavailable(f"{repo} is not in the cache and the Hub cannot be reached. Are you offline?") from None
    except OSError as error:
        if "Consistency check failed" not in str(error):
            raise
        raise Unavailable(f"A file of {repo} arrived truncated. Retry to fetch it again.") from None
