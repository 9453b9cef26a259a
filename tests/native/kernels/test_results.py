"""Each kernel against ggml's own, in both libraries, for every instruction set that this CPU has."""

import os
import subprocess
import sys

import pytest

from engines import Settings
from engines.models.kernels import built
from native.kernels import usable_sets
from tests.support import ROOT


@pytest.fixture(params=usable_sets(), ids=lambda instructions: instructions.name)
def compare(request):
    kernels = built(Settings().cache_dir, request.param)

    def run(library, *names):
        command = [sys.executable, "-m", "tests.native.kernels.comparisons", kernels, library, *names]
        environment = {**os.environ, "OMP_WAIT_POLICY": "passive"}  # there may be more threads than cores
        result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr

    return run


@pytest.mark.parametrize("library", ["llama", "whisper"])
def test_products_equal_ggmls_in_every_format_whatever_the_batch(compare, library):
    compare(library, "products", "extremes", "unscaled_extremes", "small_products", "other_uses")


def test_mixtures_of_experts_equal_ggmls(compare):
    compare("llama", "mixtures")


@pytest.mark.parametrize("library", ["llama", "whisper"])
def test_attention_and_an_encoders_steps_equal_ggmls(compare, library):
    compare(library, "attention", "encoder_steps")


def test_attention_is_as_exact_as_half_precision_and_ignores_hidden_cells(compare):
    compare("llama", "attention_exactly")


def test_a_shortlist_keeps_the_leading_logits_exact(compare):
    compare("llama", "shortlist")
