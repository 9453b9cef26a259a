"""`evaluate`, on real models."""

import json

import pytest
from lxml import html

import app
from tests.support import CHAT, tiny

PROMPTS = """{"prompt": "What is the capital of France?", "expect": "Paris"}
{"prompt": broken
{"prompt": "Say <script>alert(1)</script>", "expect": "Kathmandu"}
"""


def evaluate(*arguments):
    with pytest.raises(SystemExit) as ending:
        app.main(["evaluate", *map(str, arguments)])
    return ending.value.code


def test_models_are_measured_against_the_first(tmp_path, capsys):
    prompts = tmp_path / "prompts.jsonl"
    prompts.write_text(PROMPTS + json.dumps({"prompt": "word " * 5000}))
    stranger = tiny.text_gguf(tmp_path / "stranger.gguf", "llama", tokens=tiny.VOCABULARY - 256)
    models = [word for name in (CHAT, f"{CHAT}:F16", stranger, tmp_path / "none.gguf") for word in ("--chat", name)]
    assert evaluate(prompts, *models, "--max-tokens", 9, "--out", tmp_path / "out/r.json") == 1

    first, wide, other, missing = json.loads((tmp_path / "out/r.json").read_text())["models"]
    assert (first["name"], first["right"], first["same_as_first"], first["kl_from_first"]) == (CHAT, 1, 2, 0)
    assert "Paris" in first["answers"][0]
    assert first["answers"][2] is None
    assert "context" in first["errors"][2]
    assert wide["right"] == 1
    assert 0 < wide["kl_from_first"] < 0.05
    assert (other["right"], other["same_as_first"], other["kl_from_first"]) == (0, 0, None)
    assert missing["answers"] == []

    table, told = capsys.readouterr()
    assert "1 of 2" in table
    for cause in ("line 2, is left out", "Line 4 has no answer", "different vocabularies", "does not exist"):
        assert cause in told
    page = html.parse(tmp_path / "out/r.html").getroot()
    assert "Say <script>alert(1)</script>" in page.text_content()
    assert not page.findall(".//script")


def test_the_report_never_replaces_the_prompts(tmp_path):
    prompts = tmp_path / "prompts.json"
    prompts.write_text(PROMPTS)
    assert "would replace the prompts" in evaluate(prompts, "--out", prompts)
    assert prompts.read_text() == PROMPTS
