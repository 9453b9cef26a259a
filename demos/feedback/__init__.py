"""Visitors' votes and comments: their records, where they are kept, and what they add up to."""
