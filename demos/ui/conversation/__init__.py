"""The conversation that the Chat and Vision tabs share.

The browser owns it: assets/js/conversation/ stores it, draws it, and sends all that an answer needs with each
question. The server keeps nothing between calls, so no restart or expired upload can take anything away.
"""

from demos.conversations.saved import read_conversation
from demos.ui.conversation.block import conversation_block
from demos.ui.conversation.tab import ConversationTab, Example

__all__ = ["ConversationTab", "Example", "conversation_block", "read_conversation"]
