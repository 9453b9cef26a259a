"""What a newcomer reads and clicks first."""

from dataclasses import dataclass, replace

from demos.lab.setup import LabSetup
from engines import Settings
from engines.internal import LAB_MODEL

INTRODUCTION = """
A model sees each token as a row of numbers. Put rows of your own in a prompt's **{slots}**, watch them pass through
the layers, or steer the answer.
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

CAPITAL = "What is the capital of {a}?"
BLEND = "a = blend(France, Japan, w)"


@dataclass(frozen=True)
class GuidedExample:
    label: str
    hint: str  # what to look at
    setup: LabSetup


def _steering(prompt: str, sentence: str, toward: str, away: str, layer: int, strength: float) -> LabSetup:
    """Each example is `sentence` ended by one of the comma-separated words."""
    positive, negative = ("\n".join(f"{sentence} {word}" for word in words.split(", ")) for words in (toward, away))
    return LabSetup(prompt, view="steering", positive=positive, negative=negative, layer=layer, strength=strength)


TEXT_EXAMPLES = (
    GuidedExample(
        "Blend two countries",
        "The country is 70% Japan and 30% France. Press Sweep w to see where the answer tips from Paris to Tokyo.",
        LabSetup(CAPITAL, BLEND),
    ),
    GuidedExample(
        "Word arithmetic",
        "France, less its language, plus another, is nearest to Italy, and the model takes it so.",
        LabSetup(CAPITAL, "a = France - French + Italian"),
    ),
    GuidedExample(
        "Add noise",
        "This much noise hides the word Spain. Press Sweep w to see how much the model can bear.",
        LabSetup(CAPITAL, "a = Spain + 5 * w * noise(seed=1)"),
    ),
    GuidedExample(
        "Watch Tokyo appear",
        "Read the last column upward: the blend of France and Japan becomes Tokyo only in the late layers.",
        LabSetup("The capital of {a} is", BLEND, raw=True, view="lens", pin=" Tokyo"),
    ),
    GuidedExample(
        "Who gets the ball?",
        "Before it names someone, the last word looks at Mary, who has not been named twice.",
        LabSetup("When Mary and John went to the park, John gave the ball to", raw=True, view="attention", layer=25),
    ),
    GuidedExample(
        "Move a fact",
        "The country's own position carries the answer in the early layers, and hands it to the last in the late ones.",
        LabSetup("The capital of France is", raw=True, view="patching", other_prompt="The capital of Japan is"),
    ),
    GuidedExample(
        "Steer the mood",
        "The same question gets a gloomy answer. Drag Strength below zero for a cheerful one.",
        _steering("How was your day?", "I feel so", "sad, miserable, hopeless", "happy, delighted, hopeful", 16, 1),
    ),
    GuidedExample(
        "Steer to the sea",
        "The prompt names no place, but the steered answer goes to the sea.",
        _steering("What did you do at work today?", "Think of the", "ocean, sea, waves", "thing, idea, rest", 16, 0.7),
    ),
)
PICTURE_EXAMPLES = (
    GuidedExample(
        "Blend two pictures",
        "The model is shown 70% coffee and 30% cat. Move the weight to see which one it names.",
        LabSetup("{a}What is in this picture?", 'a = blend(image("cat.jpg"), image("coffee.jpg"), w)'),
    ),
    GuidedExample(
        "Read a picture",
        "Each patch shows the word that it would predict: “eye” over the eyes. Move Layer to see the words form.",
        LabSetup("{a}What is in this picture?", 'a = image("cat.jpg")', view="lens", layer=27),
    ),
)


def examples(settings: Settings) -> tuple[GuidedExample, ...]:
    """The owner's, or else Quartet's. Each names the model that its hint is true of."""
    if settings.examples.lab is not None:
        return tuple(
            GuidedExample(own.label, "", LabSetup(own.prompt, own.slots, raw=own.raw, model=own.model))
            for own in settings.examples.lab
        )
    texts = tuple(replace(each, setup=replace(each.setup, model=LAB_MODEL)) for each in TEXT_EXAMPLES)
    return texts + PICTURE_EXAMPLES if settings.vision else texts
