"""Quartet's entry point: flags to settings, settings to engines, engines to the page and the routes."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from demos.commands.doctor import doctor
from demos.commands.fetch import fetch
from demos.commands.serve import serve
from engines import ROLES, QuartetError, load_settings

COMMANDS = "serve (the default), fetch the models for offline use, check the installation, or deploy a Space"


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="quartet",
        description="Chat, speech-to-text, vision and embedding injection, as a page and an OpenAI-compatible API.",
        epilog="MODEL is owner/repo, owner/repo:QUANT, owner/repo/file.gguf, a local file or folder, "
        "openai:URL#model, sophgo:PATH, or none. Every flag is also read from QUARTET_<NAME>.",
    )
    add = parser.add_argument
    add("command", nargs="?", default="serve", choices=("serve", "fetch", "doctor", "deploy"), help=COMMANDS)
    add("space", nargs="?", metavar="OWNER/NAME", help="the Space that `deploy` publishes")
    add("--dry-run", metavar="DIR", type=Path, help="have `deploy` write its files here and publish nothing")
    add("--no-trial", action="store_true", help="have `deploy` check the models without loading them here")
    for role, traits in ROLES.items():
        if traits.takes_model:
            add(f"--{role}", metavar="MODEL", action="append" if traits.several else "store", help=traits.summary)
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
    add("--config", metavar="FILE", help="the same settings, and per-model ones, as TOML")
    add("--cache-dir", metavar="FOLDER", help="where converted models are kept (~/.cache/quartet)")
    add("--llama-lib", metavar="FOLDER", help="a folder with your own build of libllama and libmtmd")
    add("--verbose", action=argparse.BooleanOptionalAction, help="log what the native libraries print")
    parsed = parser.parse_intermixed_args(arguments)
    if (parsed.command == "deploy") != bool(parsed.space) or ((parsed.dry_run or parsed.no_trial) and not parsed.space):
        parser.error("OWNER/NAME, --dry-run and --no-trial go with deploy, which needs OWNER/NAME")
    return parsed


def main(arguments: Sequence[str] | None = None) -> None:
    flags = parse_arguments(arguments)
    try:
        settings = load_settings(vars(flags), os.environ)
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("quartet").setLevel(logging.DEBUG if settings.verbose else logging.INFO)
        if flags.command == "deploy":
            from demos.commands.deploy import deploy  # huggingface_hub would slow every other start

            deploy(settings, flags.space, flags.dry_run, trial=not flags.no_trial)
        else:
            {"serve": serve, "fetch": fetch, "doctor": doctor}[flags.command](settings)
    except QuartetError as error:
        sys.exit(f"quartet: {error}")


if __name__ == "__main__":
    main()
