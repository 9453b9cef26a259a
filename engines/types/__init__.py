"""Errors, settings, limits, messages, requests and events: the values that every other package shares."""
