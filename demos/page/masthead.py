"""The owner's title, logo and description, as the page and the login form show them."""

import base64
import io
import re
from html import escape, unescape
from pathlib import Path

import gradio as gr
from markdown_it import MarkdownIt
from PIL import Image, ImageOps

from demos.ui.widgets import ASSETS
from demos.web.access import is_locked, on_space
from engines import BadInput, Settings

TAGLINE = "Small models that talk, listen, look and take vectors."
MARK = '<span class="mark" aria-hidden="true"><i></i><i></i><i></i><i></i></span>'
LOGO_BOX = (640, 128)  # pixels: enough for a dense screen, and little enough to send with every page
# Safari, and any browser that blocks third-party cookies, forgets a login that is made inside a Space's frame.
DIRECT_LINK = '<p>If this form comes back after a login, <a href="./" target="_blank">open it in its own tab</a>.</p>'
KEY_HINT = "Enter any user name, and the API key as the password."


def masthead(settings: Settings) -> None:
    stock = settings.title == Settings.title
    parts = [_logo(settings.logo) or (MARK if stock else ""), f"<h1>{escape(settings.title)}</h1>"]
    if stock and settings.description is None:
        parts.append(f"<p>{TAGLINE}</p>")
    if is_locked(settings):
        parts.append('<a class="sign-out" href="logout?all_session=false">Sign out</a>')
    gr.HTML(f'<header class="masthead">{"".join(parts)}</header>{_description(settings)}', elem_id="masthead")


def login_message(settings: Settings) -> str:
    """HTML for the top of Gradio's login form."""
    hint = "" if settings.auth else f"<p>{KEY_HINT}</p>"
    title = escape(settings.title)
    # The form gets the theme's colours, but neither the page's style sheets nor its title.
    head = f"<title>{title}</title><style>{(ASSETS / 'css/masthead.css').read_text(encoding='utf-8')}</style>"
    heading = f'<header class="masthead">{_logo(settings.logo)}<h1>{title}</h1></header>'
    return head + heading + _description(settings) + hint + (DIRECT_LINK if on_space() else "")


def summary(settings: Settings) -> str:
    """The description as one line of plain text."""
    if settings.description is None:
        return TAGLINE if settings.title == Settings.title else ""
    return " ".join(unescape(re.sub("<[^>]*>", "", _description(settings))).split())


def _description(settings: Settings) -> str:
    if not settings.description:
        return ""
    markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    return f'<div class="description">{markdown.render(settings.description)}</div>'


def _logo(path: Path | None) -> str:
    """Inside the page itself, since the login form can fetch no file."""
    if path is None:
        return ""
    try:
        kind, data = ("svg+xml", path.read_bytes()) if path.suffix.lower() == ".svg" else ("png", _small_png(path))
    except OSError as error:
        raise BadInput(f"The logo {path.name} cannot be read: {error.strerror or 'it is not a picture'}.") from None
    return f'<img class="logo" alt="" src="data:image/{kind};base64,{base64.b64encode(data).decode()}">'


def _small_png(path: Path) -> bytes:
    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored).convert("RGBA")
    image.thumbnail(LOGO_BOX)
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()
