"""Building native/kernels once, and loading them into a worker. Without them, ggml's own products run."""

import logging
from pathlib import Path

from engines.models.store import build_once
from native import kernels
from native.errors import NativeError

log = logging.getLogger(__name__)


def built(cache_dir: Path) -> Path:
    """Raises NativeError with the reason when this installation cannot have them."""
    kernels.check_supported()
    try:
        return build_once(cache_dir / "kernels" / f"{kernels.fingerprint()}.so", kernels.compile_to)
    except OSError as error:
        raise NativeError(f"they cannot be built: {error}") from None


def install(cache_dir: Path) -> None:
    """Call it before anything loads llama.cpp or whisper.cpp, converters included."""
    try:
        kernels.preload(built(cache_dir))
    except NativeError as error:
        log.info("Quartet's kernels are not used, since %s", error)
