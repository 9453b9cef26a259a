import pytest

from demos.api.model_names import own_name
from engines import Quartet, Settings


@pytest.fixture(scope="module")
def unloaded():
    return Quartet(Settings(chat=("ibm-granite/granite-4.0-350m", "openai:http://127.0.0.1:1/v1#gpt-4o-mini")))


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("chat", "gpt-3.5-turbo gpt-4o gpt-5.4 o3 o4-mini claude-sonnet-4-5 davinci-002"),
        ("embedding", "text-embedding-ada-002 text-embedding-3-small"),
        ("reranker", "rerank-v3.5 jina-reranker-v1-base-en"),
        ("speech", "whisper-1 gpt-transcribe gpt-4o-transcribe-diarize"),
        ("voice", "tts-1 tts-1-hd gpt-4o-mini-tts"),
    ],
)
def test_a_hosted_name_means_the_default(unloaded, role, names):
    assert {own_name(unloaded, name, role) for name in names.split()} == {role}


@pytest.mark.parametrize(
    "name", [None, "vision", "caht", "granite-4.0-350", "gpt2", "gpt-oss-20b", "gpt-4o-mini", "gpt-4o-mnii", "tts-1"]
)
def test_any_other_name_is_left_to_be_found_or_refused(unloaded, name):
    assert own_name(unloaded, name, "chat") == name
