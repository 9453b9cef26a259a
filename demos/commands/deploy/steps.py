"""Check, try, publish, follow. Nothing is published until every check has passed."""

import os
import re
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
from engines.internal import ROLES, Bundle

from demos.commands.deploy import hardware
from demos.commands.deploy.contents import Files, space_files, write_files
from demos.commands.deploy.space import Space
from engines import BadInput, Quartet, Settings, Unavailable

TOKEN_VARIABLE = "SPACE_HF_TOKEN"

say = partial(print, flush=True)


def deploy(settings: Settings, name: str, folder: Path | None = None, *, trial: bool = True) -> None:
    """With `folder`, write the Space's files there and publish nothing."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII):
        raise BadInput(f"A Space is named OWNER/NAME, not {name!r}.")
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder.")
    token = os.environ.get(TOKEN_VARIABLE)
    secrets = {"QUARTET_AUTH": settings.auth, "QUARTET_API_KEY": settings.api_key, "HF_TOKEN": token}
    secrets_given = {variable: secret for variable, secret in secrets.items() if secret}
    space = None if folder else Space(name)

    say("Checking the models")
    bundle = Bundle(settings, token, offline_ok=not space)
    files = space_files(bundle, settings)
    for notice in bundle.notices:
        say(notice)
    say(hardware.check_fit(bundle.models, space.hardware if space else hardware.DEFAULT))
    restricted = [model.name for model in bundle.models if model.restricted]
    if restricted and space and not token and "HF_TOKEN" not in space.secrets:
        raise BadInput(
            f"The Space needs a token to read {', '.join(restricted)}. Put one that can only read in "
            f"{TOKEN_VARIABLE}, and it becomes a secret of the Space. Your own login is never uploaded."
        )
    if trial:
        _try_here(settings, bundle)

    if space:
        _publish(space, bundle, files, secrets_given)
    elif folder:
        write_files(files, folder)
        say(f"Wrote {len(files)} files to {folder}")
        if needed := [*secrets_given, *(["HF_TOKEN"] if restricted and not token else [])]:
            say(f"A Space made from them needs these secrets: {', '.join(needed)}.")


def _try_here(settings: Settings, bundle: Bundle) -> None:
    """Build the page, and load each model's newest revision alone.

    Only that finds a logo that is no picture, damaged weights, or a GGUF file of an unknown kind.
    """
    from demos.page import build_page  # Gradio takes seconds to import

    with closing(Quartet(settings)) as quartet:
        build_page(quartet)
        for checked in bundle.models:
            if checked.memory > psutil.virtual_memory().available:
                say(f"{checked.name} is too large to try on this machine.")
                continue
            say(f"Trying {checked.name}")
            model = quartet.pool.find(checked.name, checked.role)
            model.fetch()
            model.start()
            try:
                model.wait()
            except Unavailable as error:
                if not ROLES[checked.role].optional:
                    raise
                say(str(error))
            model.unload()


def _publish(space: Space, bundle: Bundle, files: Files, secrets: dict[str, str]) -> None:
    if kept := sorted(space.secrets - secrets.keys()):
        say(f"The Space keeps its secrets {', '.join(kept)}.")
    # A module that an older version left behind could be imported in place of a new package.
    was_quartet = "quartet.toml" in space.files
    stale = [path for path in space.files if was_quartet and bundle.owns(path) and path not in files]
    address = space.create(secrets)
    commit = space.commit(files, stale)
    say(f"Published {address}\nFollowing its build. Ctrl-C stops watching, and the build goes on.")
    try:
        space.follow(commit, say)
    except KeyboardInterrupt:
        say("\nStopped watching. It is not known whether the Space came up.")
        raise SystemExit(130) from None
    say(f"The Space is up: {address}")
