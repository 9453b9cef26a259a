"""Speech from text, which may still be being written."""
