"""Saved conversations, and answers as HTML. A decoding process imports this, so it needs no Gradio."""
