"""The vision tab: a conversation about pictures."""

from demos.ui.conversation import ConversationTab, Example, conversation_block
from demos.ui.widgets import EXAMPLE_FILES
from demos.vision.endpoint import MAX_TOKENS, add_endpoint
from engines import Quartet, Sampling, Settings
from engines.internal import VisionExample

EXAMPLES = (
    VisionExample(EXAMPLE_FILES / "cat.jpg", "What animal is this?"),
    VisionExample(EXAMPLE_FILES / "rocket.jpg", "Describe this picture in one sentence."),
    VisionExample(EXAMPLE_FILES / "receipt.png", "What is the total on this receipt?"),
)


def examples_of(settings: Settings) -> tuple[VisionExample, ...]:
    return EXAMPLES if settings.examples.vision is None else settings.examples.vision


def build(quartet: Quartet) -> None:
    """Add the tab's content to the `gr.Blocks` that is open."""
    tab = ConversationTab(
        name="vision",
        welcome="Add a photograph, a scan or a screenshot and ask about it, or try an example.",
        placeholder="Attach or paste pictures, and ask",
        examples=tuple(Example(example.question, example.file) for example in examples_of(quartet.settings)),
        # A question about a picture has one right answer, whether the picture is looked at or read.
        sampling=Sampling(temperature=0, max_tokens=MAX_TOKENS),
    )
    conversation_block(quartet, tab)
    add_endpoint(quartet)
