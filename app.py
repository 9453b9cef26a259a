"""Quartet's entry point: flags to settings, and settings to a command."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from native import systems  # noqa: F401 (refuses an unsupported system, before another import fails there)

# isort: split
from demos.commands import convert, evaluate, feedback, transcribe
from demos.commands.doctor import doctor
from demos.commands.fetch import fetch
from demos.commands.serve import serve
from engines import Quartet, QuartetError, Settings, load_settings
from engines.internal import ROLES

COMMANDS = {
    "serve": "the page and the API (the default)",
    "fetch": "the models, for offline use",
    "doctor": "check the installation",
    "convert": "write the GGUF file that a checkpoint or an adapter is served as",
    "evaluate": "compare chat models on your own prompts",
    "deploy": "publish a Space",
    "feedback": "visitors' votes, and pairs to train on",
    "transcribe": "files and folders, with no server",
}
INTERRUPTED = 130  # the shell's status for Ctrl-C


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    """The settings' flags may stand on either side of the command, so it is found before its own are known."""
    finder = argparse.ArgumentParser(prog="quartet", add_help=False)
    _add_settings(finder)
    finder.add_argument("words", nargs="*")
    words = finder.parse_known_intermixed_args(arguments)[0].words
    command = next((word for word in words if word in COMMANDS), "serve")

    parser = argparse.ArgumentParser(
        prog="quartet",
        description="Chat, speech-to-text, vision and embedding injection, as a page and an OpenAI-compatible API.",
        epilog="MODEL is owner/repo, owner/repo:QUANT, owner/repo/file.gguf, a local file or folder, "
        "openai:URL#model, sophgo:PATH, or none. Every setting is also read from QUARTET_<NAME>. "
        "For a command's own flags, run COMMAND --help.",
    )
    summary = "; ".join(f"{name}: {what}" for name, what in COMMANDS.items())
    parser.add_argument("command", nargs="?", default="serve", choices=COMMANDS, help=summary)
    if command == "convert":
        convert.add_arguments(parser)
    if command == "deploy":
        _add_deploy_arguments(parser)
    if command == "evaluate":
        evaluate.add_arguments(parser)
    if command == "feedback":
        feedback.add_arguments(parser)
    if command == "transcribe":
        transcribe.add_arguments(parser)
    _add_settings(parser)
    return parser.parse_intermixed_args(arguments)


def _add_deploy_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("space", metavar="OWNER/NAME", help="the Space to publish")
    add("--hardware", metavar="NAME", help="cpu-basic, cpu-upgrade, or zero-a10g for ZeroGPU (what costs nothing)")
    add("--visibility", choices=("public", "protected", "private"), help="protected shows the page but not the files")
    add("--dry-run", metavar="DIR", type=Path, help="write its files here and publish nothing")
    add("--no-trial", action="store_true", help="check the models without loading them here")


def _add_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("settings").add_argument
    for role, traits in ROLES.items():
        if traits.takes_model:
            add(f"--{role}", metavar="MODEL", action="append" if traits.several else "store", help=traits.summary)
    add("--ocr", metavar="MODEL", help="a PP-OCR recogniser, for a script that the bundled one lacks")
    add("--compare", metavar="MODEL", nargs=2, help="two chat models that the Chat tab opens with, side by side")
    add("--blind", action=argparse.BooleanOptionalAction, help="shuffle the sides, and name them only after the vote")
    add("--feedback", metavar="PLACE", help="keep visitors' votes in a folder, or in hf:OWNER/DATASET")
    add("--title", help="the page's heading")
    add("--description", metavar="MARKDOWN", help="the text under the heading")
    add("--tabs", metavar="TAB,...", help="which of chat, speech, vision and lab to show, in order")
    add("--accent", metavar="COLOUR", help="the page's colour, by its CSS name or as #rrggbb")
    add("--logo", metavar="FILE", help="a picture beside the heading")
    add("--host", help="the address to listen on (127.0.0.1)")
    add("--port", help="the port to listen on (7860, or the next free one)")
    add("--share", action=argparse.BooleanOptionalAction, help="also serve on a public link")
    add("--threads", help="CPU threads for all models together (detected)")
    add("--context", metavar="TOKENS", help="tokens in one conversation (4096)")
    add("--gpu-layers", metavar="N", help="layers to put on the GPU (auto)")
    add("--auth", metavar="USER:PASSWORD", help="require this login")
    add("--api-key", metavar="KEY", help="require this bearer key")
    add("--cors-origins", metavar="SITE,...", help="other sites whose pages may call the server")
    add("--allowed-hosts", metavar="NAME,...", help="other names that the server answers to")
    add("--config", metavar="FILE", help="the same settings, and per-model ones, as TOML")
    add("--cache-dir", metavar="FOLDER", help="where converted models are kept (~/.cache/quartet)")
    add("--llama-lib", metavar="FOLDER", help="a folder with your own build of libllama and libmtmd")
    add("--verbose", action=argparse.BooleanOptionalAction, help="log what the native libraries print")


def run(flags: argparse.Namespace, settings: Settings) -> None:
    match flags.command:
        case "serve":
            with Quartet(settings) as quartet:
                serve(quartet)
        case "fetch":
            fetch(settings)
        case "doctor":
            doctor(settings)
        case "convert":
            convert.convert(settings, flags.model, flags.out)
        case "evaluate":
            sys.exit(evaluate.evaluate(settings, flags))
        case "feedback":
            feedback.feedback(settings, flags.pairs)
        case "transcribe":
            sys.exit(transcribe.transcribe(settings, flags))
        case "deploy":
            from demos.commands.deploy import deploy  # huggingface_hub would slow every other start

            deploy(
                settings,
                flags.space,
                hardware=flags.hardware,
                visibility=flags.visibility,
                folder=flags.dry_run,
                trial=not flags.no_trial,
            )


def main(arguments: Sequence[str] | None = None) -> None:
    flags = parse_arguments(arguments)
    try:
        settings = load_settings(vars(flags), os.environ)
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("quartet").setLevel(logging.DEBUG if settings.verbose else logging.INFO)
        run(flags, settings)
    except QuartetError as error:
        sys.exit(f"quartet: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
