"""What a newcomer reads and clicks first."""

from dataclasses import dataclass, replace
from pathlib import Path

from demos.lab.setup import LabSetup
from demos.ui.widgets import EXAMPLE_FILES
from engines import Settings
from engines.internal import CIRCUIT_MODELS, LAB_MODEL

SAMPLE_FILES = ("cat.jpg", "coffee.jpg")

CAPITAL = "What is the capital of {a}?"
BLEND = "a = blend(France, Japan, w)"
INDIRECT_OBJECT = "When Mary and John went to the store, John gave a drink to"
GPT2, COARSE_GPT2 = CIRCUIT_MODELS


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
        LabSetup("Spain: Madrid. {a}:", BLEND, view="lens", pin=" Tokyo"),
    ),
    GuidedExample(
        "Who gets the ball?",
        "Before it names someone, the last word looks at Mary, who has not been named twice.",
        LabSetup("When Mary and John went to the park, John gave the ball to", view="attention", head="24"),
    ),
    GuidedExample(
        "Move a fact",
        "The country's own position carries the answer in the early layers, and hands it to the last in the late ones.",
        LabSetup("The capital of France is", view="patching", other_prompt="The capital of Japan is"),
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
CIRCUIT_EXAMPLES = (
    GuidedExample(
        "Find the name movers",
        "In GPT-2, heads 9.9, 9.6 and 10.0 copy Mary's name, and 10.7 and 11.10 push against it (Wang et al., 2022). "
        "Click one to see where it looks, or to ablate it.",
        LabSetup(
            INDIRECT_OBJECT,
            model=GPT2,
            view="patching",
            by="head",
            other_prompt="When Sarah and John went to the store, John gave a drink to",
            source_answer=" Mary",
            target_answer=" Sarah",
        ),
    ),
    GuidedExample(
        "Find induction heads",
        "The list repeats, and GPT-2's head 5.5 looks at the word that came next the first time. So do 5.1, 6.9 and "
        "7.10.",
        LabSetup(
            "Words: lamp river seven cloud pencil tiger window lamp river seven cloud pencil",
            model=GPT2,
            view="attention",
            head="5.5",
        ),
    ),
    GuidedExample(
        "What 4 bits change",
        "GPT-2 at F16, beside itself at Q4_K_M. Their states part in the early layers, and some predictions change.",
        LabSetup(INDIRECT_OBJECT, model=GPT2, beside=COARSE_GPT2, view="lens", pin=" Mary"),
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
    return texts + CIRCUIT_EXAMPLES + (PICTURE_EXAMPLES if settings.vision else ())


def with_samples(files: dict[str, Path]) -> dict[str, Path]:
    return {name: EXAMPLE_FILES / name for name in SAMPLE_FILES} | files
