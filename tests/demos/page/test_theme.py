import numpy as np
import pytest
from PIL import ImageColor

from demos.page.theme import accent_colours, palette

ACCENTS = ["#ffff00", "#ffffff", "#000000", "#0000ff", "#dc143c", "#ff7a00", "#777777"]


def contrast(*colours):
    """By WCAG's formula."""
    values = np.array([ImageColor.getrgb(colour) for colour in colours]) / 255
    linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    darker, lighter = sorted(linear @ [0.2126, 0.7152, 0.0722] + 0.05)
    return lighter / darker


@pytest.mark.parametrize("accent", ACCENTS)
def test_a_button_has_the_accent_itself_and_a_readable_label(accent):
    colours = accent_colours(accent)
    assert colours["button_primary_background_fill"] == colours["button_primary_background_fill_dark"] == accent
    assert contrast(accent, colours["button_primary_text_color"]) > 4.5
    assert min(contrast(colours["color_accent"], page) for page in ("white", "black")) > 2.3


def test_orange_stays_orange():
    assert accent_colours("#ff7a00")["color_accent"] == "#ff7a00"


@pytest.mark.parametrize("accent", ACCENTS)
def test_dark_shades_are_readable_on_light_ones(accent):
    shades = palette(accent)
    assert contrast("white", shades.c700) > contrast("white", shades.c600) > 4.5
    assert contrast("white", shades.c50) < 1.1
