"""The embedding lab's small language: prompts with slots, and formulas that fill them."""
