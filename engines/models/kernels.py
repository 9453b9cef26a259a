"""Building native/kernels once, trying them on this machine, and loading them into a worker."""

import json
import subprocess
from collections.abc import Mapping
from importlib.metadata import distributions
from pathlib import Path

from engines.installation import module_command
from engines.models.store import build_once, digest, recall, remember
from native import kernels
from native.binding import NativeError
from native.cpu import cpu_kind

# Times llama.cpp's speed. Runs of the trial differ by about this much, so anything above it counts as a tie.
SLOWER_BELOW = 0.85

SpeedUps = dict[str, float]  # by kind of work; 0 where the result is wrong


def machine() -> str:
    """Names this kind of CPU with this build of the libraries, since a cache may move and a library be rebuilt."""
    builds = [found.read_text("RECORD") for package in kernels.CHECKED for found in distributions(name=package)]
    return digest(cpu_kind(), kernels.fingerprint(), *builds)


def built(cache_dir: Path, instructions: kernels.InstructionSet | None = None) -> Path:
    """Raises NativeError with the reason when this installation cannot have them."""
    kernels.check_supported()
    instructions = instructions or kernels.usable_sets()[0]
    library = cache_dir / "kernels" / f"{kernels.fingerprint()}-{instructions.name}.so"
    try:
        return build_once(library, lambda target: kernels.compile_to(target, instructions))
    except OSError as error:
        raise NativeError(f"they cannot be built: {error.strerror}") from None


def measure(library: Path, environment: Mapping[str, str] | None = None) -> SpeedUps:
    """Run the trial, which takes about a second. Workers go by its result from now on."""
    command = module_command("native.kernels.trial", str(library))
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode < 0:
        raise NativeError("their trial crashed")
    if result.returncode:
        raise NativeError(f"their trial failed: {''.join(result.stderr.strip().splitlines()[-1:])}")
    speed_ups: SpeedUps = json.loads(result.stdout.splitlines()[-1])
    remember(_trial_record(library), speed_ups)
    return speed_ups


def wrong_work(speed_ups: SpeedUps) -> list[str]:
    return [work for work, speed_up in speed_ups.items() if not speed_up]


def slower_work(speed_ups: SpeedUps) -> list[str]:
    return [work for work, speed_up in speed_ups.items() if 0 < speed_up < SLOWER_BELOW]


def install(cache_dir: Path) -> None:
    """Call it before anything loads llama.cpp or whisper.cpp, converters included. Raises NativeError."""
    library = built(cache_dir)
    speed_ups = recall(_trial_record(library)) or measure(library)
    kernels.preload(library, wrong=wrong_work(speed_ups), slower=slower_work(speed_ups))


def _trial_record(library: Path) -> Path:
    return library.with_name(f"trial-{machine()}.json")
