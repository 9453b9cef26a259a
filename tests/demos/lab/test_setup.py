import json
from dataclasses import replace

import pytest

from demos.lab import guide
from demos.lab.recipe import python_for
from demos.lab.setup import LabSetup, open_setup, save_setup
from engines import BadInput, Limits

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
        ({"version": 2}, "version 2"),
        ({"view": "oracle"}, "view"),
        ({"files": {"a": 5}}, "damaged"),
        ({"files": {"..": ""}}, "impossible name"),
    ],
)
def test_a_wrong_file_is_refused(change, cause):
    saved = json.loads(save_setup(LabSetup(), {})) | change
    with pytest.raises(BadInput, match=cause):
        open_setup(json.dumps(saved).encode(), Limits())


@pytest.mark.parametrize("example", guide.TEXT_EXAMPLES, ids=lambda example: example.label)
def test_a_visitors_text_stays_text_in_the_python(example):
    setup = replace(example.setup, prompt=AWKWARD, other_prompt=AWKWARD, pin=AWKWARD, lora=AWKWARD)
    assert AWKWARD in compile(python_for(setup, "chat", []), "recipe", "exec").co_consts
