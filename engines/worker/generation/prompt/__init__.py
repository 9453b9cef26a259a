"""From messages to spans."""
