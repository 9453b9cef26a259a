"""Documents: reading files, and giving a chat model the parts of them that it needs."""
