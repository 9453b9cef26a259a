"""What a newcomer reads and clicks first."""

from engines import LabExample, Settings

INTRODUCTION = """
A model never sees words, only rows of numbers: one for each token. Here you put your own rows in a prompt's
**{slots}**: for instance, those of a country that is partly France and partly Japan.
"""

GUIDE = """
| Formula | Rows |
|---|---|
| `France`, `"New Zealand"` | the text's own |
| `king - man + woman` | arithmetic, row by row |
| `blend(France, Japan, w)` | a blend; `w` is the slider |
| `tokens(4649, 30)` | by token id |
| `noise(rows=4, seed=1)` | random, as long as a token's |
| `image("cat.jpg")` | from the vision model's encoder |
| `file("rows.npy")` | `.npy`, `.npz`, safetensors, JSON or CSV |
| `project("x.npy", "W.npy", "b.npy")` | features × matrix + bias |

Add your files below and use their names. `cat.jpg` and `coffee.jpg` are always there.
"""

SAMPLE_FILES = ("cat.jpg", "coffee.jpg")

TEXT_EXAMPLES = (
    LabExample("Blend two countries", "What is the capital of {a}?", "a = blend(France, Japan, w)"),
    LabExample("Word arithmetic", "What is the capital of {a}?", "a = France - French + Italian"),
    LabExample("Add noise", "What is the capital of {a}?", "a = Spain + 4 * w * noise(seed=1)"),
    LabExample(
        "Two slots, no template",
        "Q: What is the opposite of {a}?\nA: cold\nQ: What is the opposite of {b}?\nA:",
        "a = hot\nb = blend(big, fast, w)",
        raw=True,
    ),
)
PICTURE_EXAMPLE = LabExample(
    "Blend two pictures", "{a}What is in this picture?", 'a = blend(image("cat.jpg"), image("coffee.jpg"), w)'
)


def examples(settings: Settings) -> tuple[LabExample, ...]:
    if settings.examples.lab is not None:
        return settings.examples.lab
    return (*TEXT_EXAMPLES, PICTURE_EXAMPLE) if settings.vision else TEXT_EXAMPLES
