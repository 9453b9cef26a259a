"""`python -m tests.native.kernels.comparisons KERNELS LIBRARY NAME...` checks kernels against that library's own.

It is a program because the kernels must be loaded before the library is.
"""

import itertools
import sys
from ctypes import c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, dequantize

from native import kernels
from native.binding import declare
from native.kernels.graphs import Graphs
from native.llama.ggml import ggml
from native.whisper.library import whisper

SIGNATURES = {
    "ggml_get_rows": (c_void_p, c_void_p, c_void_p, c_void_p),
    "ggml_mul_mat_id": (c_void_p, c_void_p, c_void_p, c_void_p, c_void_p),
    "ggml_view_2d": (c_void_p, c_void_p, c_void_p, c_int64, c_int64, c_size_t, c_size_t),
    "ggml_permute": (c_void_p, c_void_p, c_void_p, c_int, c_int, c_int, c_int),
    "ggml_cast": (c_void_p, c_void_p, c_void_p, c_int),
    "ggml_set_name": (c_void_p, c_void_p, c_char_p),
}
random = np.random.default_rng(0)
# For two formats, ggml rounds the sum of each block's activations to half precision. For many columns, the kernels
# round F16 and BF16 to 16-bit integers.
TOLERANCES = {"Q4_1": 1e-3, "Q5_1": 1e-3, "F16": 2e-4, "BF16": 2e-4}
QUANTISED = [name for name in kernels.FORMATS if not name.endswith("F16")]


def block_of(name):
    return GGML_QUANT_SIZES[GGMLQuantizationType[name]][0]


def normal(*shape):
    return random.standard_normal(shape, "f4")


def whole_numbers(columns, width):
    """Activations that every way of rounding to 8 bits leaves as they are."""
    values = random.integers(-127, 128, (columns, width)).astype("f4")
    values[:, ::32] = 127
    return values


def result(graphs, node, *, ours, taken=True):
    kernels.fall_back(() if ours else kernels.WORK)
    before = kernels.nodes_run()
    graphs.run(graphs.graph(node))
    assert (kernels.nodes_run() > before) == (ours and taken)
    return graphs.read(node)


def assert_close(got, expected, tolerance, case):
    assert np.isfinite(expected).all(), case
    np.testing.assert_allclose(got, expected, atol=tolerance * np.abs(expected).max(), err_msg=str(case))


def assert_alike(graphs, node, tolerance, case, *, taken=True):
    expected = result(graphs, node, ours=False)
    assert_close(result(graphs, node, ours=True, taken=taken), expected, tolerance, case)


def products(graphs):
    """Heights that leave rows over or threads idle, and every size of a last tile of columns."""
    for name, height, blocks in itertools.product(kernels.FORMATS, (7, 32, 67, 357), (1, 5)):
        width = blocks * max(32, block_of(name))
        rows = graphs.quantised(normal(height, width) + normal(height, 1), name)
        ours, theirs = graphs.weights(rows, name), graphs.weights(rows, name)
        inputs = whole_numbers(38, width)
        expected = result(graphs, graphs.node("mul_mat", theirs, graphs.tensor(inputs)), ours=False)
        together = result(graphs, graphs.node("mul_mat", ours, graphs.tensor(inputs)), ours=True)
        assert_close(together, expected, TOLERANCES.get(name, 2e-5), (name, height, width))
        for columns in (1, 2, 3, 4, 5, 8, 9, 11):
            alone = result(graphs, graphs.node("mul_mat", ours, graphs.tensor(inputs[:columns])), ours=True)
            drift = 0 if name in QUANTISED else TOLERANCES[name] * np.abs(together).max()
            assert np.abs(alone - together[: columns * height]).max() <= drift, (name, height, width, columns)


def extremes(graphs):
    """The largest sums that each format can make, and activations that need rounding."""
    for name, fill, sign in itertools.product(QUANTISED, (0x00, 0x80, 0xFF), (1, -1)):
        rows = graphs.quantised(normal(32, 256), name)
        blocks = rows.reshape(32, 256 // block_of(name), -1)
        blocks[..., slice(0, -18) if name == "Q6_K" else slice(4, None)] = fill
        inputs = graphs.tensor(np.full((12, 256), 127 * sign, "f4"))
        expected = result(graphs, graphs.node("mul_mat", graphs.weights(rows, name), inputs), ours=False)
        got = result(graphs, graphs.node("mul_mat", graphs.weights(rows, name), inputs), ours=True)
        assert_close(got, expected, 1e-3, (name, fill, sign))
    rows = graphs.quantised(normal(48, 8192), "Q8_0")
    inputs = graphs.tensor(normal(13, 8192) * np.geomspace(1e-3, 1e3, 13, dtype="f4")[:, None])
    expected = result(graphs, graphs.node("mul_mat", graphs.weights(rows, "Q8_0"), inputs), ours=False)
    assert_close(
        result(graphs, graphs.node("mul_mat", graphs.weights(rows, "Q8_0"), inputs), ours=True), expected, 2e-5, 0
    )


def unscaled_extremes(graphs):
    """Against float64: rows of one value, which make the largest sums, zeros, and outliers among the activations."""
    values = normal(32, 256) * np.geomspace(1e-4, 1e3, 32, dtype="f4")[:, None]
    values[:3] = [[1], [-60000], [0]]
    inputs = normal(12, 256)
    inputs[:2] = [[-3], [0]]
    inputs[2:6, 7] = 1e4
    for name in ("F16", "BF16"):
        rows = graphs.quantised(values, name)
        stored = dequantize(rows, GGMLQuantizationType[name]).astype("f8")
        got = result(graphs, graphs.node("mul_mat", graphs.weights(rows, name), graphs.tensor(inputs)), ours=True)
        lengths = np.outer(np.linalg.norm(inputs, axis=1), np.linalg.norm(stored, axis=1))
        assert (np.abs(got.reshape(12, 32) - inputs @ stored.T) <= 1e-4 * lengths).all(), name


def mixtures(graphs):
    """One token and many, with more columns for an expert than are gathered at once, and an expert that none chose."""
    for name, tokens, inputs_each in itertools.product(("MXFP4", "Q4_K", "Q8_0", "BF16"), (1, 3, 300), (1, 2)):
        rows = graphs.quantised(normal(5 * 96, 256), name).reshape(5, 96, -1)
        inputs = graphs.tensor(whole_numbers(tokens * inputs_each, 256).reshape(tokens, inputs_each, 256))
        ranking = graphs.tensor(np.argsort(normal(tokens, 4)).astype("i4"))
        chosen = graphs.node("view_2d", ranking, 2, tokens, 16, 0)
        ours, theirs = (graphs.node("mul_mat_id", graphs.weights(rows, name), inputs, chosen) for _ in range(2))
        expected = result(graphs, theirs, ours=False)
        assert_close(result(graphs, ours, ours=True), expected, TOLERANCES.get(name, 2e-5), (name, tokens))
    ragged = graphs.weights(graphs.quantised(normal(5 * 9, 256), "Q8_0").reshape(5, 9, -1), "Q8_0")
    assert_alike(graphs, graphs.node("mul_mat_id", ragged, inputs, chosen), 0, "a height left to ggml", taken=False)


def small_products(graphs):
    """A LoRA's two halves, and shapes that are left to ggml."""
    shapes = [(16, 576, 1, True), (580, 16, 3, True), (4, 16, 8, True), (18, 64, 1, False), (16, 64, 9, False)]
    for height, width, columns, taken in shapes:
        node = graphs.node("mul_mat", graphs.tensor(normal(height, width)), graphs.tensor(normal(columns, width)))
        assert_alike(graphs, node, 2e-6, (height, width, columns), taken=taken)


def other_uses(graphs):
    """Packed weights can still be looked up, and are put back for a view."""
    for name in kernels.FORMATS:
        rows = graphs.quantised(normal(67, 256), name)
        table = graphs.weights(rows, name)
        lookup = graphs.node("get_rows", table, graphs.tensor(np.array([66, 0, 17, 31, 64], "i4")))
        column = graphs.tensor(whole_numbers(1, 256))
        part = graphs.node("mul_mat", graphs.node("view_2d", table, 256, 9, rows.shape[1], 3 * rows.shape[1]), column)
        expected = result(graphs, lookup, ours=False)
        whole = result(graphs, graphs.node("mul_mat", table, column), ours=True)
        assert np.array_equal(result(graphs, lookup, ours=True), expected), name
        assert_close(result(graphs, part, ours=True, taken=False), whole[3:12], 1e-3, name)
        assert np.array_equal(result(graphs, lookup, ours=True, taken=False), expected), name
        # They now count as mapped weights do, which are packed a panel at a time.
        several = graphs.node("mul_mat", table, graphs.tensor(whole_numbers(66, 256)))
        assert_alike(graphs, several, 1e-3, name)


def shortlist(graphs):
    for name in ("Q8_0", "Q6_K", "BF16"):
        head = graphs.weights(np.array(graphs.quantised(normal(16391, 256), name)), name)
        graphs.ggml.ggml_set_name(head, b"output.weight")
        logits = graphs.node("mul_mat", head, graphs.tensor(normal(5, 256)))
        exact = result(graphs, logits, ours=True).reshape(5, -1)
        with kernels.shortlisting(True):
            rough = result(graphs, logits, ours=True).reshape(5, -1)
        leading = np.argsort(-exact)[:, :40]
        assert np.array_equal(np.take_along_axis(rough, leading, 1), np.take_along_axis(exact, leading, 1))
        assert 0.5 < (rough != exact).mean() < 0.9
        assert_close(rough, exact, 0.15, name)
        assert np.array_equal(result(graphs, logits, ours=True), exact.ravel())


def cache_of(graphs, values):
    """[cells, heads, width], as a model keeps it."""
    return graphs.node("permute", graphs.tensor(values.astype("f2")), 0, 2, 1, 3)


def attention(graphs):
    """Both kernels, with cells that end inside a tile, hidden tiles, a bias, and a cap on the scores."""
    shapes = itertools.product((5, 64, 203), (16, 80), (1, 3, 7), (1, 2, 19))
    for (cells, width, sharing, tokens), masked in itertools.product(shapes, (False, True)):
        keys, values = (cache_of(graphs, normal(cells, 2, width)) for _ in range(2))
        queries = graphs.tensor(2 * normal(2 * sharing, tokens, width))
        bias = np.where(random.random((tokens, cells)) < 0.7, normal(tokens, cells) * (sharing == 3), -np.inf)
        bias[:, 0] = 0
        bias[:, 60:140] = -np.inf
        mask = graphs.tensor(bias.astype("f2")) if masked else None
        node = graphs.node("flash_attn_ext", queries, keys, values, mask, width**-0.5, 0, 3 * (sharing == 7))
        assert_alike(graphs, node, 1e-2, (cells, width, sharing, tokens, masked))  # whisper.cpp's ggml sums in halves
    odd = cache_of(graphs, normal(8, 1, 24))
    node = graphs.node("flash_attn_ext", graphs.tensor(normal(1, 1, 24)), odd, odd, None, 1, 0, 0)
    assert_alike(graphs, node, 0, "a width that is left to ggml", taken=False)


def attention_exactly(graphs):
    """Against float64, with each sequence on rows of its own, and with hidden cells that hold infinities."""
    declare(graphs.ggml, {"ggml_flash_attn_ext_rows": (c_void_p, *[c_void_p] * 6, c_float, c_float, c_float)})
    for tokens in (1, 21):
        keys, values = (normal(300, 2, 64).astype("f2") for _ in range(2))
        keys[:, :, 5] *= 20
        rows = random.permutation(300)[:260].reshape(2, 130).astype("i4")
        keys[rows[:, 3]] = values[rows[:, 3]] = np.inf
        rows[1, 100:] = -1
        seen = np.tril(np.ones((tokens, 130), bool), 130 - tokens) & (rows[:, None] >= 0) & (np.arange(130) != 3)
        queries = normal(2, 4, tokens, 64)
        mask = graphs.tensor(np.where(seen, 0, -np.inf).astype("f2")[:, None])
        arguments = graphs.tensor(queries), cache_of(graphs, keys), cache_of(graphs, values), mask, graphs.tensor(rows)
        got = result(graphs, graphs.node("flash_attn_ext_rows", *arguments, 1 / 8, 0, 0), ours=True)
        own_keys, own_values = (
            np.nan_to_num(each[rows].astype("f8"), posinf=0).repeat(2, 2) for each in (keys, values)
        )
        weights = np.exp(np.einsum("shtw,schw->shtc", queries, own_keys) / 8) * seen[:, None]
        expected = np.einsum("shtc,schw->sthw", weights / weights.sum(-1, keepdims=True), own_values)
        assert_close(got, expected.ravel(), 1e-3, tokens)


def encoder_steps(graphs):
    for height, width in itertools.product((1, 37), (16, 240)):
        patches, filters = (graphs.tensor(normal(rows, width).astype("f2")) for rows in (height, 12))
        assert_alike(graphs, graphs.node("mul_mat", patches, filters), 3e-4, "convolution")
        values = graphs.tensor(normal(height, width) * np.geomspace(0.01, 1000, width, dtype="f4"))
        assert_alike(graphs, graphs.node("norm", values, 1e-5), 1e-6, "norm")
        assert_alike(graphs, graphs.node("gelu", values), 1e-3, "large gelu")
        assert_alike(graphs, graphs.node("gelu", graphs.tensor(normal(height, width))), 1e-3, "gelu")
        halves = graphs.node("cast", values, 1)
        assert result(graphs, halves, ours=False).tobytes() == result(graphs, halves, ours=True).tobytes()


if __name__ == "__main__":
    kernels.preload(Path(sys.argv[1]))
    kernels.allow_packing()
    library = declare(ggml() if sys.argv[2] == "llama" else whisper(), SIGNATURES)
    for threads, name in itertools.product((1, 3), sys.argv[3:]):
        with Graphs(library, threads) as graphs:
            globals()[name](graphs)
