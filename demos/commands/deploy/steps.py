"""Reserve, check, try, publish, follow. Nothing is uploaded until every check has passed."""

import os
import re
from collections.abc import Collection
from dataclasses import fields
from functools import partial
from pathlib import Path
from secrets import token_urlsafe

from demos.commands.deploy.contents import Files, check_storage, space_files, write_files
from demos.commands.deploy.hardware import CPU_BASIC, check_fit, check_usable, describe
from demos.commands.deploy.space import Space, Visibility
from demos.commands.deploy.visibility import confidential, exposure, settle_visibility
from engines import BadInput, Settings
from engines.internal import Bundle, CheckedModel

TOKEN_VARIABLE = "SPACE_HF_TOKEN"
SIGNING_KEY = "QUARTET_SIGNING_KEY"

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
    if settings.feedback and not settings.feedback_dataset:
        raise BadInput("A Space loses its disk, and so the votes, at each restart. Set feedback to hf:OWNER/DATASET.")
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
    if _needs_signing_key(settings):
        secrets.add(SIGNING_KEY)
    if uses := _token_uses(settings, bundle):
        secrets.add("HF_TOKEN")
        say(f"The Space needs a token to {uses}.")
    if secrets:
        say(f"A Space made from them needs these secrets: {', '.join(sorted(secrets))}.")
    if held := confidential(bundle, locked=_is_locked(secrets)):
        say(f"They hold {held}. Make the Space private or protected before you upload them.")


def _publish(settings: Settings, space: Space, hardware: str | None, asked: Visibility | None, *, trial: bool) -> None:
    secrets = _secrets(settings)
    if _needs_signing_key(settings) and SIGNING_KEY not in space.secrets:
        secrets.setdefault(SIGNING_KEY, token_urlsafe(32))
    all_secrets = space.secrets | secrets.keys()
    locked = _is_locked(all_secrets)
    with space.reserved(hardware, asked, say):
        say(describe(space.hardware))
        bundle, files = _check(settings, space.hardware, offline_ok=False)
        if (uses := _token_uses(settings, bundle)) and "HF_TOKEN" not in all_secrets:
            raise BadInput(
                f"The Space needs a token to {uses}. Put one that can do no more in "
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
    bundle = Bundle(settings, os.environ.get(TOKEN_VARIABLE), offline_ok=offline_ok, before_converting=_announce)
    files = space_files(bundle, settings)
    for notice in bundle.notices:
        say(notice)
    say(check_fit(bundle.models, hardware))
    return bundle, files


def _announce(model: CheckedModel) -> None:
    check_storage(model.converted)
    say(f"Converting {model.name}")


def _try_here(settings: Settings, bundle: Bundle) -> None:
    from demos.commands.deploy.trial import try_here  # it imports Gradio, which takes seconds

    try_here(settings, bundle, say)


def _secrets(settings: Settings) -> dict[str, str]:
    """By the names of their variables on the Space."""
    hidden = (setting.name for setting in fields(settings) if not setting.repr)
    secrets = {f"QUARTET_{name.upper()}": getattr(settings, name) for name in hidden}
    secrets["HF_TOKEN"] = os.environ.get(TOKEN_VARIABLE)
    return {variable: secret for variable, secret in secrets.items() if secret}


def _token_uses(settings: Settings, bundle: Bundle) -> str:
    """What the Space needs a token of the Hub for, in words. Empty if it needs none."""
    uses = [f"read {model.name}" for model in bundle.models if model.restricted]
    if settings.feedback_dataset:
        uses.append(f"write to the dataset {settings.feedback_dataset}")
    return " and ".join(uses)


def _needs_signing_key(settings: Settings) -> bool:
    """A key that the server made for itself would be lost with its disk, and earlier answers could get no vote."""
    return bool(settings.blind or settings.feedback)


def _is_locked(secrets: Collection[str]) -> bool:
    return "QUARTET_AUTH" in secrets or "QUARTET_API_KEY" in secrets
