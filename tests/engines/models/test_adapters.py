"""What PEFT saves is a model, which the worker of its base serves."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest

from engines import HiddenStates, Message, ModelSettings, Quartet, Reply, Sampling, Settings, Unavailable
from engines.models import peft
from engines.models.names import likeness
from engines.models.selection import select
from engines.models.sources import Folder
from engines.types.events import Embedding, Predictions
from engines.types.requests import Predict
from tests.support import CHAT, greedy, spare_cache, tiny
from tests.support.hub import running_hub

QUESTION = "Name a colour."
OWN_TEMPLATE = "{% for message in messages %}{{ message.content }}|{% endfor %}"


def unstarted(*names, **settings):
    return closing(Quartet(Settings(chat=tuple(map(str, names)), vision=None, speech=None, **settings)))


def spec_of(name, **options):
    with unstarted(name, models={str(name): ModelSettings(**options)}) as quartet:
        return quartet.chat.model().spec


def scores(stream):
    """The logprobs of the likeliest first tokens. Which token has which is left out, since they nearly tie."""
    return [each.logprob for each in Reply().add(stream).tokens[0].top]


def ask(quartet, model, **sampling):
    return quartet.chat.stream(QUESTION, greedy(1, logprobs=10, **sampling), model=model)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    base = tiny.checkpoint(folder / "base")
    tiny.adapter(folder / "tuned", base, folder / "merged", base_model_name_or_path="./base")
    for name in ("templated", "new-token", "new-end", "damaged"):
        tiny.copy_tokenizer(shutil.copytree(folder / "tuned", folder / name))
    (folder / "templated/chat_template.jinja").write_text(OWN_TEMPLATE)
    added = {"added_tokens_decoder": {"49152": {"content": "<tool>"}}}
    (folder / "new-token/tokenizer_config.json").write_text(json.dumps(added))
    (folder / "new-end/tokenizer_config.json").write_text(json.dumps({"eos_token": "<filename>"}))
    (folder / "damaged" / peft.WEIGHTS).write_bytes(b"\0" * 100)
    return folder


@pytest.fixture(scope="module")
def family(folder):
    adapters = [folder / name for name in ("tuned", "templated", "new-token", "new-end", "damaged")]
    base = f"{folder / 'base'}:F32"
    models = {base: ModelSettings(sampling=Sampling(top_k=7))}
    with unstarted(*adapters, base, f"{folder}/merged:F32", models=models, cache_dir=spare_cache(folder)) as quartet:
        yield quartet


def test_an_adapter_answers_as_the_merged_model_does_while_its_base_answers_as_before(family):
    merged = scores(ask(family, "merged:F32"))
    assert scores(ask(family, "tuned")) == pytest.approx(merged, abs=0.01)  # it is this that loads the base
    alone = scores(ask(family, "base:F32", repeatable=True))
    assert alone != pytest.approx(merged, abs=0.03)
    streams = [ask(family, model) for model in ("base:F32", "tuned") * 3]  # each finds the other's prompt cached
    assert list(map(scores, streams)) == [pytest.approx(each, abs=0.01) for each in (alone, merged) * 3]
    assert scores(ask(family, "tuned", repeatable=True)) == pytest.approx(merged, abs=0.01)
    assert family.chat.model("tuned").pid == family.chat.model("base:F32").pid


def test_the_lab_looks_inside_the_adapted_model(family):
    tuned, merged = (
        family.inject.hidden_states(QUESTION, [4], model=model).result(HiddenStates).states
        for model in ("tuned", "merged:F32")
    )
    assert tuned == pytest.approx(merged, abs=0.01 * float(abs(merged).max()))


def test_evaluation_and_embeddings_use_the_adapter_too(family):
    request = Predict((Message("user", QUESTION),), Sampling(), answer="Blue.")
    models = ("tuned", "merged:F32")
    tuned, merged = (family.chat.model(model).submit(request).result(Predictions).logprobs for model in models)
    assert np.sort(tuned) == pytest.approx(np.sort(merged), abs=0.02)
    tuned, merged = (family.chat.embed([QUESTION], model=model).result(Embedding).vector for model in models)
    assert tuned == pytest.approx(merged, abs=0.01)


def test_a_fine_tune_gets_the_prompt_and_sampling_of_its_base_unless_it_has_its_own(family):
    def prompt(model):
        return family.chat.reply(QUESTION, greedy(1), model=model).finished.prompt_tokens

    with_the_templates_own_system_prompt = 34
    assert prompt("tuned") == prompt("merged:F32") == prompt("base:F32") < with_the_templates_own_system_prompt
    assert prompt("templated") == len(family.inject.rows(f"You are a helpful assistant.|{QUESTION}|"))
    assert family.chat.model("tuned").describe().sampling.top_k == 7


@pytest.mark.parametrize(
    ("name", "cause"), [("new-token", "the token '<tool>'"), ("new-end", "with '<filename>'"), ("damaged", "truncated")]
)
def test_an_adapter_that_does_not_fit_fails_alone(family, name, cause):
    base = family.chat.model("base:F32")
    with pytest.raises(Unavailable, match=cause):
        family.chat.model(name).describe()
    assert (base.status.state, base.restarts) == ("ready", 0)


def test_an_adapter_on_the_hub_brings_its_base_and_then_needs_no_network(folder, tmp_path, monkeypatch):
    adapter = tiny.adapter(tmp_path / "adapter", folder / "base", base_model_name_or_path="maker/base")
    cache = spare_cache(tmp_path / "cache")
    with running_hub() as hub:
        hub.repositories |= {"maker/base": folder / "base", "tuner/adapter": adapter}
        for name, value in hub.environment(tmp_path).items():
            monkeypatch.setenv(name, value)
        with unstarted("tuner/adapter:F16", cache_dir=cache) as quartet:
            quartet.chat.model().fetch()
            quartet.wait()
    with unstarted("tuner/adapter:F16", cache_dir=cache) as quartet:
        assert quartet.chat.reply(QUESTION, greedy(1)).finished
        assert dict(quartet.chat.model().describe().card)["Weights"].startswith("F16")
        assert [model.name for model in quartet.pool.of("chat")] == ["tuner/adapter:F16"]


@pytest.mark.parametrize(
    ("written", "base"),
    [
        (CHAT, CHAT),
        ("/home/a/.cache/huggingface/hub/models--maker--some-model/snapshots/0123abc", "maker/some-model"),
        ("/content/drive/model", None),
        ("openai:http://127.0.0.1:1/v1#model", None),
        (None, None),
    ],
)
def test_the_base_is_found_or_asked_for(tmp_path, written, base):
    config = tmp_path / peft.CONFIG
    config.write_text(json.dumps({"base_model_name_or_path": written}))
    assert peft.base_name(config, spec_of(f"{tmp_path}:F16", base="maker/other:Q4_0")) == "maker/other:F16"
    if base:
        assert peft.base_name(config, spec_of(tmp_path)) == base
    else:
        with pytest.raises(Unavailable, match="as `base`"):
            peft.base_name(config, spec_of(tmp_path))


def test_an_adapter_from_the_hub_cannot_name_a_folder_here(folder, tmp_path):
    (config := tmp_path / peft.CONFIG).write_text(json.dumps({"base_model_name_or_path": str(folder / "base")}))
    with pytest.raises(Unavailable, match="as `base`"):
        peft.base_name(config, spec_of("tuner/adapter"))


def test_the_base_is_the_closest_of_the_servers_models_that_has_the_adapters_settings():
    names = ("a/b:Q8_0", "https://huggingface.co/A/B", "a/b:Q4_0", "a/c")
    assert [likeness(name, "a/b") for name in names] == [2, 2, 1, 0]
    with unstarted("a/b:Q4_0", "a/b", "t/1", "t/2", models={"t/2": ModelSettings(context=99)}) as quartet:
        _, base, plain, short = quartet.pool.of("chat")
        assert quartet.pool.base_for(plain, "a/b") is base
        assert quartet.pool.base_for(short, "a/b").spec.options.context == 99


@pytest.mark.parametrize(
    ("files", "config", "cause"),
    [
        ([f"checkpoint-{step}/{peft.WEIGHTS}" for step in (90, 100)], None, "such as the last: .*/checkpoint-100"),
        (["adapter_model.bin"], {}, "adapter_model.safetensors is missing"),
        ([peft.WEIGHTS, "config.json", "model.safetensors"], {}, "a whole model and an adapter"),
        ([peft.WEIGHTS], {"modules_to_save": ["lm_head"]}, "uses modules_to_save"),
    ],
)
def test_a_folder_that_cannot_be_served_as_it_stands_is_refused_by_name(tmp_path, files, config, cause):
    for file in files:
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    if config is not None:
        (tmp_path / peft.CONFIG).write_text(json.dumps({"peft_type": "LORA", "r": 2, "lora_alpha": 6} | config))
    with pytest.raises(Unavailable, match=cause):
        select(Folder(tmp_path), None, None, "chat", None)
