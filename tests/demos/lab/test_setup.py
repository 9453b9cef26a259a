import base64
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from demos.lab import guide
from demos.lab.recipe import python_for
from demos.lab.setup import LabSetup, open_setup, save_setup
from engines import BadInput, Limits, Quartet, Settings

AWKWARD = """ "quotes" 'and' \\ $prompt {a} \n</script> é """


def test_an_experiment_comes_back_whole_with_its_files(tmp_path):
    (tmp_path / "rows.npy").write_bytes(bytes(range(256)))
    setup = LabSetup(AWKWARD, 'a = file("rows.npy")', view="steering", layer=3, strength=-1.5, lora="own")
    saved = save_setup(setup, {"rows.npy": tmp_path / "rows.npy"})
    assert open_setup(saved, Limits()) == (setup, {"rows.npy": bytes(range(256))})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "quartet-chat"}, "not a saved experiment"),
        ({"version": 3}, "version 3"),
        ({"view": "oracle"}, "view"),
        ({"files": {"a": 5}}, "damaged"),
        ({"files": {"..": ""}}, "impossible name"),
    ],
)
def test_a_wrong_file_is_refused(change, cause):
    saved = json.loads(save_setup(LabSetup(), {})) | change
    with pytest.raises(BadInput, match=cause):
        open_setup(json.dumps(saved).encode(), Limits())


@pytest.mark.parametrize(("layer", "head", "name"), [(10, 7, "9.6"), (10, 0, "9"), (0, 1, "0.0")])
def test_version_1_counted_from_1_and_used_the_template(layer, head, name):
    saved = {"format": "quartet-experiment", "version": 1, "view": "attention", "layer": layer, "head": head}
    setup, _ = open_setup(json.dumps(saved).encode(), Limits())
    assert (setup.head, setup.layer, setup.is_raw) == (name, layer, False)


def test_a_sentence_is_looked_at_without_the_template_and_a_picture_with_it():
    assert LabSetup("One two", 'a = image("cat.jpg")', view="lens").is_raw
    assert not LabSetup("{a} What is it?", 'a = image("cat.jpg")', view="lens").is_raw
    assert not LabSetup("One two", view="steering").is_raw


def constants(setup):
    model = SimpleNamespace(name="a/b", spec=SimpleNamespace(role="chat"))
    return compile(python_for(setup, [model, model], guide.with_samples({})), "recipe", "exec").co_consts


@pytest.mark.parametrize("example", guide.TEXT_EXAMPLES + guide.CIRCUIT_EXAMPLES, ids=lambda example: example.label)
def test_a_visitors_text_stays_text_in_the_python(example):
    texts = dict.fromkeys(("prompt", "other_prompt", "pin", "lora", "source_answer", "target_answer"), AWKWARD)
    assert AWKWARD in constants(replace(example.setup, **texts))


def test_the_python_holds_the_pictures_that_it_needs():
    cat = guide.with_samples({})["cat.jpg"].read_bytes()
    assert base64.b64encode(cat) in constants(guide.PICTURE_EXAMPLES[1].setup)


def test_only_the_lab_lists_the_gpt2_of_its_examples_and_it_is_not_fetched_at_start():
    quartet = Quartet(Settings())
    gpt2 = quartet.inject.model(guide.GPT2)
    assert gpt2.status.state == "standby"
    assert gpt2 not in quartet.pool.models + quartet.pool.essential
    assert not Quartet(Settings(tabs=["chat"])).pool.lab_only
