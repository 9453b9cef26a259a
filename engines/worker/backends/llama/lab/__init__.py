"""Steering, adapters and inspection, on a context of their own so that no other visitor's work is touched."""
