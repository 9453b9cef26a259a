"""Building native/kernels once, and loading them into a worker. Without them, ggml's own products run."""

import hashlib
import json
import logging
import subprocess
from collections.abc import Mapping
from pathlib import Path

from engines.installation import module_command
from engines.models.store import build_once
from native import kernels
from native.binding import NativeError
from native.cpu import instruction_sets

log = logging.getLogger(__name__)

# With one of these ggml's own kernels may be the quicker. With none, Quartet's are known to be.
RIVAL_EXTENSIONS = ("AVX512", "AVX_VNNI", "AMX_INT8")


def built(cache_dir: Path, instructions: kernels.InstructionSet | None = None) -> Path:
    """Raises NativeError with the reason when this installation cannot have them."""
    kernels.check_supported()
    instructions = instructions or kernels.usable_sets()[0]
    library = cache_dir / "kernels" / f"{kernels.fingerprint()}-{instructions.name}.so"
    try:
        return build_once(library, lambda target: kernels.compile_to(target, instructions))
    except OSError as error:
        raise NativeError(f"they cannot be built: {error}") from None


def measure(library: Path, environment: Mapping[str, str] | None = None) -> dict[str, float]:
    """Their speed over llama.cpp's own, on real products, for each kind of work. It takes about two seconds."""
    command = module_command("native.kernels.trial", str(library))
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        raise NativeError((result.stderr.strip().splitlines() or ["their trial crashed"])[-1])
    speed_ups: dict[str, float] = json.loads(result.stdout.splitlines()[-1])
    return speed_ups


def slower_work(library: Path, environment: Mapping[str, str] | None = None) -> list[str]:
    """What is left to llama.cpp on this CPU. It is measured once for each kind of CPU, since a cache may move."""
    present = sorted(name for name, has in instruction_sets().items() if has)
    if not set(present) & set(RIVAL_EXTENSIONS):
        return []

    def record(target: Path) -> None:
        target.write_text(json.dumps(measure(library, environment)))

    kind = hashlib.sha256(" ".join(present).encode()).hexdigest()[:8]
    speed_ups = json.loads(build_once(library.with_name(f"{library.stem}-{kind}.json"), record).read_text())
    return [work for work, speed_up in speed_ups.items() if speed_up < 1]


def install(cache_dir: Path) -> None:
    """Call it before anything loads llama.cpp or whisper.cpp, converters included."""
    try:
        library = built(cache_dir)
        kernels.preload(library, slower_work(library))
    except (NativeError, OSError) as error:
        log.info("Quartet's kernels are not used, since %s", error)
