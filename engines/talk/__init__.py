"""The listening half of a spoken conversation: whose turn it is, and what was said."""
