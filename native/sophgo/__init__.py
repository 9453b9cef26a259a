"""Sophgo's TPU libraries."""
