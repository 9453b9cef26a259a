from contextlib import suppress

from huggingface_hub.utils import validate_repo_id
from hypothesis import example, given

from engines import BadInput
from engines.models.names import display_name, parse_hub_name, parse_name
from tests.support.fuzzing import HALF_A_PAIR, damaged, fuzzed, made_of

NAMES = [
    "owner/repo:Q4_K_M",
    "owner/repo@refs/pr/3/onnx/model.onnx",
    "hf.co/owner/repo:latest",
    "https://huggingface.co/owner/repo/resolve/v1.0/a/m%2Bx.gguf?download=true",
    "~/models/m.gguf:Q8_0",
    "sophgo:models/chat.bmodel",
]
words = made_of(*"/:@.-_~%?#\\ ", "..", "%2e", "%2F", "%00", "main", "tree/", "refs/", ".git", HALF_A_PAIR, longest=4)
names = damaged(NAMES, words)


@fuzzed
@given(names)
@example("/" + "9" * 5000)
def test_any_name_is_read_or_refused_and_can_be_shown(name):
    try:
        parse_name(name)
    except BadInput as refusal:
        assert 0 < len(str(refusal).encode()) < 1000
    assert isinstance(display_name(name), str)


@fuzzed
@given(names)
@example("hf..co/owner/repo")
@example("owner/repo.git")
@example("owner/" + "r" * 97)
def test_a_hub_name_is_one_that_the_hub_takes_and_stays_inside_its_repository(name):
    with suppress(BadInput):
        parsed = parse_hub_name(name)
        validate_repo_id(parsed.repo)
        assert ".." not in f"{parsed.revision}/{parsed.file}".split("/")


@fuzzed
@given(names)
def test_a_hub_name_means_the_same_once_it_is_shown(name):
    try:
        parsed = parse_hub_name(name)
    except BadInput:
        return
    assert parse_hub_name(str(parsed)) == parsed
