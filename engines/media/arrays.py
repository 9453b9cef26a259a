"""Files of numbers, recognised by their content. Nothing here unpickles."""

import io
import math
import zipfile
import zlib
from tokenize import TokenError
from typing import Any

import ml_dtypes
import numpy as np
import safetensors
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from engines.media.number_text import read_numbers
from engines.media.text import decode_text
from engines.types.errors import BadInput
from engines.types.limits import MEGABYTE, Limits
from engines.types.messages import Rows

Arrays = dict[str, NDArray[Any]]

SAFETENSORS_TYPES = {
    "F64": np.float64,
    "F32": np.float32,
    "F16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
}
# numpy evaluates a header as a Python literal and then trusts it, so damage comes as almost any error.
_DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    EOFError,
    RuntimeError,
    SyntaxError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)
USUAL_NAMES = ("prompt_embeddings", "prompt_embeds", "inputs_embeds", "embeddings")  # the first is PEFT's
PICKLE_ADVICE = (
    "The file is a pickle or a PyTorch .pt file, which can run code when it is opened. Convert it where you "
    "trust it: numpy.save('rows.npy', torch.load('rows.pt').detach().float().cpu().numpy())"
)


def load_rows(data: bytes, width: int, name: str | None = None, limits: Limits | None = None) -> Rows:
    """Rows of `width` floats from a .npy, .npz, safetensors, JSON or CSV file. `name` picks among its arrays."""
    arrays = read_arrays(data, limits or Limits(), width)
    if name is None and len(arrays) > 1:
        fitting = [key for key in USUAL_NAMES if key in arrays] or [k for k in arrays if width in arrays[k].shape]
        name = fitting[0] if len(fitting) == 1 else None
    return Rows(as_matrix(pick(arrays, name), width))


def save_rows(rows: Rows | ArrayLike) -> bytes:
    """As a .npy file of float32."""
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(rows.values if isinstance(rows, Rows) else rows, np.float32))
    return buffer.getvalue()


def load_vector(data: bytes) -> list[float]:
    """The one vector in a file of numbers, whatever its width."""
    array = pick(read_arrays(data, Limits(vector_mb=1)), None)
    if array.size not in array.shape:
        raise BadInput(f"The array has the shape {list(array.shape)}; expected one vector.")
    return list(array.astype(np.float64).ravel().tolist())


def pick(arrays: Arrays, name: str | None) -> NDArray[Any]:
    if name is None and len(arrays) == 1:
        return next(iter(arrays.values()))
    if name is None or name not in arrays:
        raise BadInput(f"Name the array to use. The file holds: {', '.join(list(arrays)[:12])}.")
    return arrays[name]


def as_matrix(array: NDArray[Any], width: int) -> NDArray[Any]:
    """[rows, width], from that, [width], [1, rows, width], or [width, rows] where it cannot mean the first."""
    matrix = np.atleast_2d(array[0] if array.ndim == 3 and len(array) == 1 else array)
    if matrix.ndim > 2 or not matrix.size:
        raise BadInput(f"The array has the shape {list(array.shape)}; expected one sequence, [rows, {width}].")
    if width not in matrix.shape:
        raise BadInput(f"The rows have width {matrix.shape[1]} (shape {list(array.shape)}); expected width {width}.")
    return matrix if matrix.shape[1] == width else matrix.T


def read_arrays(data: bytes, limits: Limits, width: int | None = None) -> Arrays:
    limits.check("vector_mb", len(data) / MEGABYTE, "The file has {} MB")
    if not data.strip():
        raise BadInput("The file is empty.")
    try:
        if data.startswith(npy.MAGIC_PREFIX):
            arrays = {"": _read_npy(data)}
        elif data.startswith(b"PK"):
            arrays = _read_npz(data, limits)
        elif data[4:9] == b"\0\0\0\0{":  # a header's length in eight bytes, then its JSON
            arrays = _read_safetensors(data)
        elif data.startswith(b"\x80"):
            raise BadInput(PICKLE_ADVICE)
        else:
            arrays = read_numbers(decode_text(data), limits, width)
    except _DAMAGE:
        raise BadInput("The file is truncated or damaged.") from None
    if not arrays:
        raise BadInput("The file holds no array of floats. Use .npy, .npz, safetensors, JSON or CSV.")
    return arrays


def _read_npy(data: bytes) -> NDArray[Any]:
    """`numpy.load` would allocate whatever the header claims before it finds the data missing."""
    file = io.BytesIO(data)
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, kind = read_header(file)
    if kind.hasobject:
        raise BadInput("The array holds pickled Python objects. Save it as floats: array.astype('float32').")
    if kind == np.dtype("V2"):  # how numpy writes bfloat16
        kind = np.dtype(ml_dtypes.bfloat16)
    elif kind.kind not in "fiu":
        raise BadInput(f"The array holds {kind.name} values, not real numbers.")
    values = np.frombuffer(data, kind, min(math.prod(shape), len(data)), file.tell())
    return values.reshape(shape, order="F" if fortran else "C")


def _read_npz(data: bytes, limits: Limits) -> Arrays:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if any(name.endswith(".pkl") for name in archive.namelist()):
            raise BadInput(PICKLE_ADVICE)
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        limits.check("vector_mb", sum(member.file_size for member in members) / MEGABYTE, "The file unpacks to {} MB")
        arrays, refusals = {}, []
        for member in members:
            try:
                arrays[member.filename.removesuffix(".npy")] = _read_npy(archive.open(member).read(member.file_size))
            except BadInput as refusal:  # labels are often saved beside the vectors
                refusals.append(refusal)
    if refusals and not arrays:
        raise refusals[0]
    return arrays


def _read_safetensors(data: bytes) -> Arrays:
    try:
        tensors = safetensors.deserialize(data)
    except safetensors.SafetensorError as error:
        raise ValueError(error) from None
    return {
        name: np.frombuffer(tensor["data"], SAFETENSORS_TYPES[tensor["dtype"]]).reshape(tensor["shape"])
        for name, tensor in sorted(tensors, key=lambda entry: entry[0])
        if tensor["dtype"] in SAFETENSORS_TYPES
    }
