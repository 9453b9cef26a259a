"""Reserve, check, try, publish, follow. Nothing is uploaded until every check has passed."""

import os
import re
from collections.abc import Collection
from contextlib import closing
from dataclasses import fields
from functools import partial
from pathlib import Path

import psutil

from demos.commands.deploy.contents import Files, space_files, write_files
from demos.commands.deploy.hardware import CPU_BASIC, check_fit, check_usable, describe
from demos.commands.deploy.space import Space, Visibility
from demos.commands.deploy.visibility import confidential, exposure, settle_visibility
from engines import BadInput, Quartet, Settings, Unavailable
from engines.internal import ROLES, Bundle

TOKEN_VARIABLE = "SPACE_HF_TOKEN"

say = partial(print, flush=True)


def deploy(
    settings: Settings,
    name: str,
    *,
    hardware: str | None = None,
    visibility: Visibility | None = None,
    folder: Path | None = None,
    trial: bool = True,
) -> None:
    """With `folder`, write the Space's files there and publish nothing."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII):
        raise BadInput(f"A Space is named OWNER/NAME, not {name!r}.")
    if hardware:
        check_usable(hardware)
    if folder:
        _write(settings, folder, hardware or CPU_BASIC, trial=trial)
        if hardware or visibility:
            say("The files set neither hardware nor visibility. Choose those when you make the Space.")
    else:
        _publish(settings, Space(name), hardware, visibility, trial=trial)


def _write(settings: Settings, folder: Path, hardware: str, *, trial: bool) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder.")
    bundle, files = _check(settings, hardware, offline_ok=True)
    if trial:
        _try_here(settings, bundle)
    write_files(files, folder)
    say(f"Wrote {len(files)} files to {folder}")
    secrets = set(_secrets(settings))
    if any(model.restricted for model in bundle.models):
        secrets.add("HF_TOKEN")
    if secrets:
        say(f"A Space made from them needs these secrets: {', '.join(sorted(secrets))}.")
    if held := confidential(bundle, locked=_is_locked(secrets)):
        say(f"They hold {held}. Make the Space private or protected before you upload them.")


def _publish(settings: Settings, space: Space, hardware: str | None, asked: Visibility | None, *, trial: bool) -> None:
    secrets = _secrets(settings)
    all_secrets = space.secrets | secrets.keys()
    locked = _is_locked(all_secrets)
    with space.reserved(hardware, asked, say):
        say(describe(space.hardware))
        bundle, files = _check(settings, space.hardware, offline_ok=False)
        restricted = [model.name for model in bundle.models if model.restricted]
        if restricted and "HF_TOKEN" not in all_secrets:
            raise BadInput(
                f"The Space needs a token to read {', '.join(restricted)}. Put one that can only read in "
                f"{TOKEN_VARIABLE}, and it becomes a secret of the Space. Your own login is never uploaded."
            )
        visibility = settle_visibility(space, asked, confidential(bundle, locked=locked), say)
        say(exposure(visibility, bundle, locked=locked))
        if trial:
            _try_here(settings, bundle)

    if kept := sorted(space.secrets - secrets.keys()):
        say(f"The Space keeps its secrets {', '.join(kept)}.")
    # A module that an older version left behind could be imported in place of a new package.
    was_quartet = "quartet.toml" in space.files
    stale = [path for path in space.files if was_quartet and bundle.owns(path) and path not in files]
    space.set_secrets(secrets)  # first, so that no code ever runs without its login
    commit = space.commit(files, stale)
    space.set_visibility(visibility)
    say(f"Published {space.address}\nFollowing its build. Ctrl-C stops watching, and the build goes on.")
    try:
        space.follow(commit, say)
    except KeyboardInterrupt:
        say("\nStopped watching. It is not known whether the Space came up.")
        raise SystemExit(130) from None
    say(f"The Space is up: {space.address}")


def _check(settings: Settings, hardware: str, *, offline_ok: bool) -> tuple[Bundle, Files]:
    say("Checking the models")
    bundle = Bundle(settings, os.environ.get(TOKEN_VARIABLE), offline_ok=offline_ok)
    files = space_files(bundle, settings)
    for notice in bundle.notices:
        say(notice)
    say(check_fit(bundle.models, hardware))
    return bundle, files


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
            pool = quartet.pool
            model = pool.reader if checked.role == "documents" else pool.find(checked.name, checked.role)
            model.fetch()
            model.start()
            try:
                model.wait()
            except Unavailable as error:
                if not ROLES[checked.role].optional:
                    raise
                say(str(error))
            model.unload()


def _secrets(settings: Settings) -> dict[str, str]:
    """By the names of their variables on the Space."""
    hidden = (setting.name for setting in fields(settings) if not setting.repr)
    secrets = {f"QUARTET_{name.upper()}": getattr(settings, name) for name in hidden}
    secrets["HF_TOKEN"] = os.environ.get(TOKEN_VARIABLE)
    return {variable: secret for variable, secret in secrets.items() if secret}


def _is_locked(secrets: Collection[str]) -> bool:
    return "QUARTET_AUTH" in secrets or "QUARTET_API_KEY" in secrets
