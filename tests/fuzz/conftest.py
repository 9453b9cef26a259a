"""Quartet's own parsers, on input that nobody chose. A finding becomes an `example` above the test that found it."""

import time

import pytest

from tests.support.fuzzing import SECONDS


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Hypothesis counts examples and not seconds, so a long run repeats each test until its time is up."""
    deadline = time.monotonic() + SECONDS
    result = yield
    while time.monotonic() < deadline:
        item.runtest()
    return result
