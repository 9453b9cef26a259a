"""Each kernel against ggml's own, in both libraries."""

import os
import subprocess
import sys

import pytest

from engines import Settings
from engines.models.kernels import built
from native.cpu import instruction_sets
from tests.support import ROOT

pytestmark = pytest.mark.skipif(not instruction_sets().get("AVX2"), reason="the kernels are for AVX2 on Linux")


def compare(library, *names):
    command = [sys.executable, "-m", "tests.native.kernels.comparisons", built(Settings().cache_dir), library, *names]
    environment = {**os.environ, "OMP_WAIT_POLICY": "passive"}  # there may be more threads than cores
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("library", ["llama", "whisper"])
def test_products_equal_ggmls_in_every_format_whatever_the_batch(library):
    compare(library, "products", "extremes", "other_uses")


@pytest.mark.parametrize("library", ["llama", "whisper"])
def test_attention_and_an_encoders_steps_equal_ggmls(library):
    compare(library, "attention", "encoder_steps")


def test_attention_is_as_exact_as_half_precision_and_ignores_hidden_cells():
    compare("llama", "attention_exactly")


def test_a_shortlist_keeps_the_leading_logits_exact():
    compare("llama", "shortlist")
