"""The chat tab: a conversation with the chat models, which may hold documents and pictures."""

from demos.chat.endpoint import add_endpoint
from demos.ui.conversation import ConversationTab, Example, conversation_block
from engines import Quartet

EXAMPLES = (
    "What is the capital of Australia?",
    "How do I reverse a string in Python?",
    "Explain in two sentences why the sky is blue.",
    "Give me three tips for a job interview.",
)


def build(quartet: Quartet) -> None:
    """Add the tab's content to the `gr.Blocks` that is open."""
    configured = quartet.settings.examples.chat
    tab = ConversationTab(
        name="chat",
        welcome="Ask anything, attach a document, or start from an example.",
        placeholder="Type a message",
        examples=tuple(Example(text) for text in (EXAMPLES if configured is None else configured)),
    )
    conversation_block(quartet, tab)
    add_endpoint(quartet)
