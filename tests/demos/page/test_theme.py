import numpy as np
import pytest
from PIL import ImageColor

from demos.page.theme import palette


def contrast_with_white(colour):
    """By WCAG's formula."""
    values = np.array(ImageColor.getrgb(colour)) / 255
    linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    return 1.05 / (linear @ [0.2126, 0.7152, 0.0722] + 0.05)


@pytest.mark.parametrize("accent", ["#ffff00", "#ffffff", "#000000", "#0000ff", "#dc143c"])
def test_a_buttons_white_label_is_readable_on_any_accent(accent):
    shades = palette(accent)
    assert contrast_with_white(shades.c700) > contrast_with_white(shades.c600) > 4.5
    assert contrast_with_white(shades.c50) < 1.1
