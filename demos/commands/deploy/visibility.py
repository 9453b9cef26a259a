"""What strangers can see of a Space. Its owner's weights, and a locked page's settings, are shown only on request."""

from collections.abc import Callable

from demos.commands.deploy.space import Space, Visibility
from engines import BadInput, Unavailable
from engines.internal import Bundle

MOST_HIDDEN_FIRST: tuple[Visibility, ...] = ("private", "protected", "public")


def confidential(bundle: Bundle, *, locked: bool) -> str:
    """What the files hold that must not become public by default, in words. Empty if there is nothing."""
    held = [f"your own weights ({', '.join(bundle.local_weights)})"] if bundle.local_weights else []
    if locked:
        held.append("the settings of a locked page")
    return " and ".join(held)


def settle_visibility(space: Space, asked: Visibility | None, held: str, report: Callable[[str], None]) -> Visibility:
    """Returns what the Space is to be. `held` is from `confidential`.

    A change that hides is made now, before any file goes up. One that shows more is the caller's to make last,
    once the new files and the login are in place.
    """
    if asked:
        if MOST_HIDDEN_FIRST.index(asked) < MOST_HIDDEN_FIRST.index(space.visibility):
            space.set_visibility(asked)
        return asked
    if held and space.visibility == "public":
        if not space.is_new:
            raise BadInput(
                f"{space.name} is public, and its files would hold {held}. "
                "Choose --visibility protected or private to hide them, or --visibility public to show them."
            )
        try:
            space.set_visibility("protected")
        except Unavailable:  # it needs a paid plan
            space.set_visibility("private")
        report(f"The files hold {held}, so they are hidden. --visibility public would show them.")
    return space.visibility


def exposure(visibility: Visibility, bundle: Bundle, *, locked: bool) -> str:
    """What strangers will be able to see, for the owner to read."""
    if visibility == "private":
        return "The Space will be private. Strangers can see neither its page nor its files."
    page = "see its login form and /health" if locked else "use its page and its API"
    if visibility == "protected":
        return f"The Space will be protected. Strangers can {page}, but none of its files are shown."
    files = ["quartet.toml, with the settings and any system prompt", *bundle.carried]
    lines = [f"The Space will be public. Strangers can {page}, and download its files and all their history:", *files]
    return "\n  ".join(lines)
