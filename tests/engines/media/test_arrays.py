import io
import json
import pickle
import zipfile
from contextlib import suppress

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save

from engines import BadInput, ContextOverflow, Limits, Rows, TooLarge
from engines.media.arrays import load_prompt_rows, load_rows, save_rows

ROWS = np.array([[0.5, -1.25, 2, 8], [1.5, 0, -0.75, 4]], np.float32)


def npy(array, write=np.save):
    write(buffer := io.BytesIO(), array)
    return buffer.getvalue()


FILES = {
    "npy": npy(ROWS),
    "batch": npy(ROWS[None]),
    "transposed": npy(ROWS.T),
    "big-endian": npy(ROWS.astype(">f8")),
    "fortran": npy(np.asfortranarray(ROWS, np.float16)),
    "npz": npy(ROWS, np.savez_compressed),
    "peft": save({"prompt_embeddings": ROWS.astype(ml_dtypes.bfloat16), "other": ROWS * 2}),
    "json": json.dumps(ROWS.tolist()).encode("utf-8-sig"),
    "api answer": json.dumps({"data": [{"embedding": row} for row in ROWS.tolist()]}).encode(),
    "csv": b"0.5,-1.25,2,8\n1.5,0,-0.75,4",
    "excel": "a;b;c;d\r\n0,5;-1,25;2;8\r\n1,5;0;-0,75;4\r\n\r\n".encode("utf-8-sig"),
    "unicode text": "0.5\t-1.25\t2\t8\r\n1.5\t0\t-0.75\t4".encode("utf-16"),
    "pandas": b",0,1,2,3\n0,0.5,-1.25,2,8\n1,1.5,0,-0.75,4\n",
    "named index": b"word id,0,1,2,3\n17,0.5,-1.25,2,8\n4,1.5,0,-0.75,4\n",
    "named columns": b"id,a,b,c,d\n17,0.5,-1.25,2,8\n4,1.5,0,-0.75,4\n",
    "no index": b"0,1,2,3\n0.5,-1.25,2,8\n1.5,0,-0.75,4\n",
    "comments": b"# two rows, of four\n0.5,-1.25,2,8\n# 9,9,9,9\n1.5,0,-0.75,4\n",
    "unused rows": b"a,b,c,d\n0.5,-1.25,2,8\n1.5,0,-0.75,4\n,,,\n,,,\n",
    "savetxt": npy(ROWS, np.savetxt),
}
REFUSED = {
    "width 3.*width 4": npy(ROWS[:, :3]),
    "Row 2 holds NaN": npy(ROWS * [[1], [np.nan]]),
    "numpy.save": pickle.dumps(ROWS),
    "pickled Python objects": npy(ROWS.astype(object)),
    "truncated": npy(ROWS)[:-4],
    "empty": b"",
    "Row 2, column 3": b"1,2,3,5\n1,2,x,4",
    "holds '#N/A'": b"1,2,3,5\n#N/A,2,3,4",
    "Row 1, column 1 holds 'NA'": b"NA,NA,NA,NA\n1,2,3,5\n1,2,3,5",
    "Row 2 has only empty cells": b"1,2,3,5\n,,,\n1,2,3,5",
    "data or a heading": b"0,1,2,3\n3,2,1,0",
    "one number or two": b"1,2\n3,4\n5,6\n7,8",
    "Name the array": save({"a": ROWS, "b": ROWS}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_same_rows(name):
    assert np.array_equal(load_rows(FILES[name], 4).values, ROWS)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("0,0,1\n0,1,0\n1,0,0", [[0, 0, 1], [0, 1, 0], [1, 0, 0]]),
        ("1,2\n3,4", [[1, 2], [3, 4]]),
        ("1,2\n3,4\n5,6", [[1, 2], [3, 4], [5, 6]]),
        ("0,5\n-0,25\n1,5", [[0.5, -0.25, 1.5]]),
        (",0\n0,0.5\n1,-2.0\n2,1.5", [[0.5, -2, 1.5]]),
        (",score\n0,0.5\n1,-2.0\n2,1.5", [[0.5, -2, 1.5]]),
        ("0,0.5\n1,-2.0\n2,1.5", [[0.5, -2, 1.5]]),
    ],
)
def test_whole_numbers_and_a_pandas_series_are_read_as_meant(text, rows):
    assert load_rows(text.encode(), len(rows[0])).values.tolist() == rows


LABELS = ["play", "##ing", "#", "#1", "2024", "[CLS]", "[", ";", "|", '","']


@pytest.mark.parametrize("first", LABELS)
def test_any_token_may_label_a_row(first):
    for second in LABELS:
        text = f"{first},0.5,-1.25,2,8\n{second},1.5,0,-0.75,4\n"
        assert np.array_equal(load_rows(text.encode(), 4).values, ROWS), second


def npz_header_only(shape, kind):
    """It has no values, so only a refusal that comes before they are unpacked can name a size."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive, archive.open("a.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": kind, "fortran_order": False, "shape": shape})
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("files", "context", "error", "cause"),
    [
        ([npz_header_only((20_000_000, 4), "i1")], 10**9, TooLarge, "320.0 MB.*vector_mb"),
        ([npz_header_only((10_000_000, 4), "f4")] * 2, 10**9, TooLarge, "320.0 MB.*vector_mb"),
        ([npz_header_only((600, 4), "f4")] * 2, 1024, ContextOverflow, "1,200 rows"),
        ([b"1 2 3 5\n" * 600_000], 10**9, TooLarge, "json_values"),
    ],
    ids=range(4),
)
def test_sizes_are_added_up_and_judged_before_anything_is_unpacked(files, context, error, cause):
    with pytest.raises(error, match=cause):
        load_prompt_rows(files, 4, context, Limits())


def test_one_vector_is_one_row():
    assert load_rows(npy(ROWS[0]), 4).values.shape == (1, 4)


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(cause):
    with pytest.raises(BadInput, match=cause):
        load_rows(REFUSED[cause], 4)


@given(
    st.lists(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=4, max_size=4), min_size=1)
)
def test_saved_rows_load_back_exactly(values):
    assert load_rows(save_rows(Rows(values)), 4).values.tolist() == values


@given(st.sampled_from(list(FILES.values())), st.integers(0, 300), st.binary(max_size=4), st.integers(0, 4))
def test_a_damaged_file_gives_finite_rows_or_a_clear_error(data, place, junk, dropped):
    place %= len(data)
    with suppress(BadInput):
        rows = load_rows(data[:place] + junk + data[place + dropped :], 4).values
        assert rows.shape[1] == 4
        assert np.isfinite(rows).all()
