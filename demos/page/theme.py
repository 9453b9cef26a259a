"""The page's colours and fonts."""

from typing import Any

import gradio as gr
import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from demos.ui.widgets import ASSETS
from engines import Settings

# The relative luminance of each of Gradio's shades. White text on 600 and 700 is readable whatever the hue.
SHADES = {
    "c50": 0.95,
    "c100": 0.88,
    "c200": 0.76,
    "c300": 0.6,
    "c400": 0.42,
    "c500": 0.28,
    "c600": 0.17,
    "c700": 0.11,
    "c800": 0.07,
    "c900": 0.045,
    "c950": 0.02,
}
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])  # of linear red, green and blue
_GAMMA = 2.2
_MIDDLE_GREY = 0.179  # the luminance on which black and white text have the same contrast


def theme_options(settings: Settings) -> dict[str, Any]:
    """Arguments of `launch` that style the page. The fonts are the visitor's own, so nothing is fetched."""
    hue = palette(settings.accent) if settings.accent else gr.themes.colors.teal
    theme = gr.themes.Base(
        primary_hue=hue,
        secondary_hue=hue,
        neutral_hue="stone",
        radius_size="lg",
        font=[gr.themes.Font(name) for name in ("ui-sans-serif", "system-ui", "sans-serif")],
        font_mono=[gr.themes.Font(name) for name in ("ui-monospace", "monospace")],
    ).set(
        body_background_fill="*neutral_50",
        body_text_color_subdued="*neutral_500",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_600",
        button_primary_background_fill_dark="*primary_700",
        color_accent="*primary_600",
    )
    if settings.accent:
        theme.set(**accent_colours(settings.accent))
    return {
        "theme": theme,
        "css_paths": sorted(ASSETS.glob("css/*.css")),
        "head": f"<script type='module'>{(ASSETS / 'js/page.js').read_text(encoding='utf-8')}</script>",
        "favicon_path": settings.logo or ASSETS / "icon.svg",
    }


def accent_colours(accent: str) -> dict[str, str]:
    """Buttons have the colour itself. Lines and marks have it too, unless it would vanish on a light or a dark page."""
    linear = _linear(accent)
    luminance = float(linear @ _LUMINANCE)
    is_light = luminance > _MIDDLE_GREY
    button = {
        "button_primary_background_fill": accent,
        "button_primary_background_fill_hover": f"color-mix(in srgb, {accent} 88%, {'white' if is_light else 'black'})",
        "button_primary_text_color": "black" if is_light else "white",
        "button_primary_text_color_hover": "black" if is_light else "white",
    }
    dark = {f"{name}_dark": colour for name, colour in button.items()}
    return button | dark | {"color_accent": _shade(linear, min(max(luminance, 0.1), 0.4))}


def palette(accent: str) -> gr.themes.Color:
    """The colour mixed with white or with black, to the luminance of each shade."""
    return gr.themes.Color(**{name: _shade(_linear(accent), luminance) for name, luminance in SHADES.items()})


def _linear(colour: str) -> NDArray[np.float64]:
    return (np.array(ImageColor.getrgb(colour), np.float64) / 255) ** _GAMMA


def _shade(linear: NDArray[np.float64], wanted: float) -> str:
    luminance = linear @ _LUMINANCE
    if wanted <= luminance:
        mixed = linear * wanted / luminance
    else:
        mixed = linear + (1 - linear) * (wanted - luminance) / (1 - luminance)
    return "#" + bytes(np.rint(255 * mixed ** (1 / _GAMMA)).astype(np.uint8)).hex()
