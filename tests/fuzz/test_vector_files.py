import io
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import gguf
import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from safetensors.numpy import save

from engines import BadInput
from engines.media.arrays import load_rows, load_vector, save_rows
from engines.media.control_vector import read_control_vector
from tests.support.fuzzing import altered, damaged, fuzzed, made_of

WIDTH = 4
ROWS = np.arange(12, dtype=np.float32).reshape(3, WIDTH) / 8
HEADER = "{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }"
TABLES = [
    "0.5,1,2,3\n4,5,6,7\n",
    ",a,b,c,d\n0,1,2,3,4\n1,5,6,7,8\n",
    'sep=;\n"0,5";1;2;3\n',
    "1 2 3 4\n# note\n",
    "1\n2\n3\n4",
]
DOCUMENTS = [ROWS.tolist(), {"rows": ROWS.tolist(), "ids": [1]}, {"data": [{"index": 0, "embedding": [1, 2, 3, 4]}]}]


def npz(write):
    file = io.BytesIO()
    write(file, rows=ROWS, labels=np.array(["a"]))
    return file.getvalue()


def npy(header):
    text = header.encode()[:60_000]
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text + ROWS.tobytes()


def safetensors(header):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + ROWS.tobytes()


def control_vector():
    with tempfile.TemporaryDirectory() as folder:
        writer = gguf.GGUFWriter(path := Path(folder, "vector.gguf"), "controlvector")
        writer.add_array("layers", [1, 2])
        writer.add_tensor("direction.1", ROWS[0])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path.read_bytes()


header_words = made_of(*"(),'[]{}-:", "V2", "O", "U", "M8", "f16", "True", "None", "()", longest=3)
table_words = made_of(*',;|"\n #-.e[{', "NA", "1", "0,5", longest=4)
files = st.one_of(
    damaged([save_rows(ROWS), npz(np.savez), npz(np.savez_compressed), save({"rows": ROWS})]),
    damaged([HEADER], header_words).map(npy),
    altered([{"descr": "<f4", "fortran_order": False, "shape": [3, 4]}]).map(
        lambda header: npy(repr(header).replace("[", "(").replace("]", ",)"))
    ),
    altered([{"rows": {"dtype": "F32", "shape": [3, 4], "data_offsets": [0, 48]}}]).map(safetensors),
    damaged(TABLES, table_words).map(str.encode),
    altered(DOCUMENTS).map(lambda document: json.dumps(document).encode()),
)


@fuzzed
@given(files)
@example(npy(HEADER.replace("(3,", "(False,")))
@example(npy(HEADER.replace("'<f4'", "({},)")))
def test_a_file_gives_finite_rows_or_is_refused(data):
    try:
        values = load_rows(data, WIDTH).values
    except BadInput as refusal:
        assert str(refusal).encode()
    else:
        assert values.shape[1] == WIDTH
        assert np.isfinite(values).all()


@fuzzed
@given(files)
def test_a_file_gives_one_vector_or_is_refused(data):
    with suppress(BadInput):
        assert all(isinstance(value, float) for value in load_vector(data))


@fuzzed
@given(
    st.lists(st.lists(st.floats(-9, 9, width=32), min_size=WIDTH, max_size=WIDTH), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (", ", "."), (" ", "."), ("\t", "."), ("\t", ","), (";", ","), ("|", ".")]),
    st.sampled_from(["{!r}", "{:.9e}", "{:.9g}"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_table_is_read_as_it_was_written_or_its_doubt_is_named(rows, marks, style, ending):
    delimiter, point = marks
    lines = [delimiter.join(style.format(value).replace(".", point) for value in row) for row in rows]
    try:
        assert load_rows(ending.join(lines).encode(), WIDTH).values.tolist() == rows
    except BadInput as refusal:
        assert "could be" in str(refusal)


@fuzzed
@given(damaged([control_vector()]))
@example(control_vector().replace(b"\5\0\0\0\2" + bytes(7), bytes(4) + b"\xff" * 8))  # an array without end
def test_a_control_vector_gives_finite_steering_or_is_refused(data):
    with suppress(BadInput):
        assert all(np.isfinite(steering.vector).all() for steering in read_control_vector(data, WIDTH, blocks=3))
