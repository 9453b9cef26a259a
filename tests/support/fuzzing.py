"""What the fuzz tests share: how long they run, and ways to damage a text, a file or parsed JSON."""

import copy
import os
from itertools import pairwise

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

SECONDS = float(os.environ.get("FUZZ_SECONDS", 0))  # for each test; `make fuzz` sets it

# The routine run is seeded and short. A long run draws afresh in each of its rounds.
fuzzed = settings(
    derandomize=not SECONDS,
    max_examples=200 if SECONDS else 40,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

ODD_CHARACTERS = (
    "\0",
    "\n",
    "\r",
    "\t",
    "\x0b",
    "\x1c",
    "\x85",
    "\xa0",
    "\u2028",
    "\ufeff",
    "\u202e",
    "²",
    "٣",
    "語",
    "😀",
)
ODD_NUMBERS = ("-1", "0", "007", "1e400", "1e-400", "nan", "inf", "0x1f", "1_0", str(2**63), "9" * 5000)
HALF_A_PAIR = "\ud83d"  # JSON can spell it, and UTF-8 cannot
EDGE_BYTES = (b"\0", b"\xff", b"\x7f", b"\x80", b"\xff" * 4, b"\0" * 8, b"\xff" * 7 + b"\x7f", b"\0\0\0\0\1\0\0\0")

json_values = st.recursive(
    st.sampled_from([None, True, -1, 0, 10**400, 1e308, float("nan"), "", HALF_A_PAIR, *ODD_CHARACTERS])
    | st.integers()
    | st.floats()
    | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=4,
)


def made_of(*words, longest=12):
    """Texts joined from a format's own words, odd characters and odd numbers."""
    own = st.sampled_from(words)
    odd = st.sampled_from(ODD_CHARACTERS + ODD_NUMBERS) | st.text(max_size=3)
    return st.lists(st.booleans().flatmap(lambda usual: own if usual else own | odd), max_size=longest).map("".join)


@st.composite
def damaged(draw, samples, junk=None):
    """One of the texts or files, with up to three stretches overwritten, put in, left out or repeated."""
    sample = draw(st.sampled_from(samples))
    if junk is None:
        junk = st.sampled_from(EDGE_BYTES) | st.binary(max_size=4)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.sampled_from(range(len(sample) + 1)))
        end = start + draw(st.integers(0, 24))
        new = draw(junk)
        before = sample[:start]
        overwritten = before + new + sample[start + len(new) :]
        changes = [overwritten, before + new + sample[start:], before + sample[end:], sample[:end] + sample[start:]]
        sample = draw(st.sampled_from(changes))
    return sample


@st.composite
def altered(draw, samples):
    """One of the JSON documents, with up to three members left out, or replaced by another member or by anything."""
    root = [copy.deepcopy(draw(st.sampled_from(samples)))]
    for _ in range(draw(st.integers(1, 3))):
        places = list(_places(root))
        parent, key = draw(st.sampled_from(places))
        if parent is not root and draw(st.integers(0, 3)) == 0:
            del parent[key]
        else:
            members = st.sampled_from([other[name] for other, name in places])
            parent[key] = copy.deepcopy(draw(json_values | members))
    return root[0]


@st.composite
def in_chunks(draw, text):
    """The text, cut anywhere, as tokens cut it."""
    cuts = draw(st.sets(st.sampled_from(range(len(text) + 1))))
    return [text[start:end] for start, end in pairwise([0, *sorted(cuts), None])]


def _places(container):
    for key in container if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from _places(container[key])
