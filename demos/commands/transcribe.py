"""`transcribe`: recordings and folders of them to transcript files, with no server."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from demos.transcripts import EXTENSIONS, render
from engines import BadInput, Quartet, QuartetError, Settings, SpeechOptions, Transcript
from engines.internal import Speech

# What counts as a recording inside a folder. A file that is named itself is judged by its content.
_AUDIO = "aac ac3 aif aifc aiff amr ape au caf eac3 flac m4a m4b mka mp2 mp3 oga ogg opus w64 wav weba wma wv"
_VIDEO = "3gp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mts ogv ts vob webm wmv"
RECORDING_SUFFIXES = {f".{name}" for name in f"{_AUDIO} {_VIDEO}".split()}
DEFAULT_FORMAT = "srt"
ARGUMENTS = {
    *("paths", "format", "out", "overwrite"),
    *("language", "translate", "prompt", "diarize", "speaker_count", "track", "voice_detection"),
}


@dataclass(frozen=True)
class Target:
    """A recording, and the path of its transcripts without their extension."""

    recording: Path
    stem: Path

    def output(self, extension: str) -> Path:
        return self.stem.with_name(f"{self.stem.name}.{extension}")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a recording, or a folder to search for them")
    add("--format", action="append", choices=EXTENSIONS, help=f"what to write; may be repeated ({DEFAULT_FORMAT})")
    add("--out", type=Path, metavar="DIR", help="where to write (beside each recording)")
    add("--overwrite", action="store_true", help="replace transcripts that exist, which are otherwise skipped")
    add("--language", help="a code or an English name (detected)")
    add("--translate", action="store_true", help="translate into English")
    add("--prompt", default="", help="names and terms to expect")
    add("--diarize", action="store_true", help="say who speaks")
    add("--speaker-count", type=int, metavar="N", help="say who speaks, of this many people")
    add("--track", type=int, metavar="N", help="the audio track, from 1 (the one that a player would take)")
    add("--no-voice-detection", dest="voice_detection", action="store_false", help="for songs and very quiet voices")


def transcribe(settings: Settings, arguments: Namespace) -> int:
    """Print the path of each file that is written, and return the exit status: 1 if any recording failed."""
    options = _options(arguments)
    targets = plan(arguments.paths, arguments.out)
    formats = dict.fromkeys(arguments.format or [DEFAULT_FORMAT])
    outcomes: Counter[str] = Counter()
    with closing(Quartet(settings)) as quartet:  # not started, so a model loads only when it is asked something
        model = quartet.speech.model()
        for number, target in enumerate(targets, 1):
            label = f"[{number}/{len(targets)}] {target.recording}"
            missing = [name for name in formats if arguments.overwrite or not os.path.lexists(target.output(name))]
            if not missing:
                _say(f"{label}: skipped, since {', '.join(str(target.output(name)) for name in formats)} exists")
                outcomes["skipped"] += 1
                continue
            try:
                _run(quartet.speech, options, target, missing, label)
                outcomes["transcribed"] += 1
            except (QuartetError, OSError) as error:
                if model.status.state == "failed":  # every other recording would fail too
                    raise
                _say(f"{label}: failed. {error}")
                outcomes["failed"] += 1
    _say(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    return 1 if outcomes["failed"] else 0


def plan(paths: Sequence[Path], out: Path | None) -> list[Target]:
    """Each recording once. Under `out`, a folder's recordings keep their subfolders."""
    places: dict[str, tuple[Path, Path]] = {}  # by real path: the recording, and where a copy of it would go
    for path in paths:
        recordings = _recordings_in(path) if path.is_dir() else [path]
        base = path if path.is_dir() else path.parent
        for recording in recordings:
            place = out / recording.relative_to(base) if out else recording
            places.setdefault(os.path.realpath(recording), (recording, place))
    if not places:
        raise BadInput("There are no recordings to transcribe.")

    # talk.mp3 and talk.wav keep their extensions, as talk.mp3.srt and talk.wav.srt.
    stems = Counter(_identity(place.with_suffix("")) for _, place in places.values())
    targets: dict[str, Target] = {}
    for recording, place in places.values():
        stem = place.with_suffix("")
        target = Target(recording, stem if stems[_identity(stem)] == 1 else place)
        rival = targets.setdefault(_identity(target.stem), target)
        if rival is not target:
            raise BadInput(
                f"{rival.recording} and {recording} would have the same transcript file. "
                "Name a folder that holds both, or leave out --out."
            )
    return list(targets.values())


def _recordings_in(folder: Path) -> list[Path]:
    visible = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: _say(f"Not searched: {error}")):
        folders[:] = [name for name in folders if not name.startswith(".")]
        visible += [Path(parent, name) for name in names if not name.startswith(".")]
    others = {path.suffix.lower() or path.name for path in visible} - RECORDING_SUFFIXES
    others -= {f".{extension}" for extension in EXTENSIONS}
    if others:
        _say(f"{folder}: passing over files that are not named as recordings ({', '.join(sorted(others))})")
    return sorted(path for path in visible if path.suffix.lower() in RECORDING_SUFFIXES)


def _identity(path: Path) -> str:
    """The same for paths that name one file, on a disk that ignores case too."""
    return os.path.realpath(path).casefold()


def _options(arguments: Namespace) -> SpeechOptions:
    return SpeechOptions(
        language=arguments.language,
        translate=arguments.translate,
        prompt=arguments.prompt,
        voice_detection=arguments.voice_detection,
        track=arguments.track,
        diarize=arguments.diarize,
        speaker_count=arguments.speaker_count,
    )


def _run(speech: Speech, options: SpeechOptions, target: Target, extensions: Sequence[str], label: str) -> None:
    with speech.transcribe(target.recording, options) as stream:
        target.stem.parent.mkdir(parents=True, exist_ok=True)
        transcript = Transcript()
        # `disable=None` draws the bar on a terminal only.
        with tqdm(desc=label, total=1, bar_format="{l_bar}{bar}| {elapsed}{postfix}", leave=False, disable=None) as bar:
            for event in stream:
                if progress := transcript.add([event]).progress:
                    bar.n = progress.fraction or 0
                    bar.set_postfix_str(progress.stage)
    _say(f"{label}: {'transcribed' if transcript.segments else 'no speech was found'}")
    for notice in transcript.notices:
        _say(f"  {notice}")
    for extension in extensions:
        _write(target.output(extension), render(transcript, EXTENSIONS[extension], translated=options.translate))
        sys.stdout.buffer.write(os.fsencode(target.output(extension)) + b"\n")  # a name need not be valid Unicode
        sys.stdout.buffer.flush()


def _write(path: Path, text: str) -> None:
    """Whole or not at all, since the next run takes a file that exists for done."""
    partial = path.with_name(f".quartet-{os.getpid()}.partial")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
