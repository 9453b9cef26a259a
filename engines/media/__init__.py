"""Decoding of the files that people bring."""
