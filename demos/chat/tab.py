"""The chat tab: a conversation with the chat models, which may hold documents and pictures."""

from demos.chat.endpoint import add_endpoint
from demos.ui.conversation import ConversationTab, Example, conversation_block
from engines import Quartet, Settings

EXAMPLES = (
    "What is the capital of Australia?",
    "How do I reverse a string in Python?",
    "Explain in two sentences why the sky is blue.",
    "Give me three tips for a job interview.",
)


def examples_of(settings: Settings) -> tuple[str, ...]:
    return EXAMPLES if settings.examples.chat is None else settings.examples.chat


def build(quartet: Quartet) -> None:
    """Add the tab's content to the `gr.Blocks` that is open."""
    tab = ConversationTab(
        name="chat",
        welcome="Ask anything, attach a document, or start from an example.",
        placeholder="Type a message",
        examples=tuple(Example(text) for text in examples_of(quartet.settings)),
    )
    conversation_block(quartet, tab)
    add_endpoint(quartet)
