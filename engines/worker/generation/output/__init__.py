"""From logits to tokens, text and events."""
