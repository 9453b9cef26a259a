"""Files of numbers, recognised by their content. Nothing here unpickles."""

import io
import math
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import safetensors
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from engines.media.number_text import check_value_count, read_numbers
from engines.media.text import decode_text
from engines.types.errors import BadInput, ContextOverflow, TooLarge, WrongWidth
from engines.types.limits import MEGABYTE, Limits
from engines.types.messages import Rows

Arrays = dict[str, NDArray[Any]]

SAFETENSORS_TYPES = {
    "F64": "float64",
    "F32": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
}
# numpy evaluates a header as a Python literal and then trusts it, so damage comes as almost any error.
_DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    EOFError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)
MAX_HEADER_BYTES = 10_240  # numpy reads none longer
MAX_ARRAYS = 1000  # in one .npz file
MAX_WIDTH = 32_768  # more than any model has
USUAL_NAMES = ("prompt_embeddings", "prompt_embeds", "inputs_embeds", "embeddings")  # the first is PEFT's
PICKLE_ADVICE = (
    "The file is a pickle or a PyTorch .pt file, which can run code when it is opened. Convert it where you "
    "trust it: numpy.save('rows.npy', torch.load('rows.pt').detach().float().cpu().numpy())"
)


class ArrayFile:
    """The arrays in a .npy, .npz, safetensors, JSON or CSV file. What is compressed stays so until it is asked for."""

    def __init__(self, file: bytes | Path, limits: Limits, width: int | None = None) -> None:
        data = file_bytes(file, limits)
        if not data or data.isspace():
            raise BadInput("The file is empty.")
        self._archive: zipfile.ZipFile | None = None
        with _reading():
            if data.startswith(b"PK"):
                self._archive = zipfile.ZipFile(io.BytesIO(data))
            # By name: an array with the right shape and type. Only `array` gives the right values.
            self.outlines = _npz_outlines(self._archive) if self._archive else _read_unpacked(data, limits, width)
        if not self.outlines:
            raise BadInput("The file holds no array of floats. Use .npy, .npz, safetensors, JSON or CSV.")

    @property
    def unpacked_bytes(self) -> int:
        """As stored or as float32, whichever is more."""
        return sum(outline.size * max(4, outline.itemsize) for outline in self.outlines.values())

    def pick(self, name: str | None, width: int | None = None) -> str:
        """The name that was given, or else that of the only array which can be meant."""
        names = list(self.outlines)
        if name is None and len(names) > 1 and width:
            usual = [key for key in USUAL_NAMES if key in self.outlines]
            names = usual or [key for key in names if width in self.outlines[key].shape]
        if name is None and len(names) == 1:
            return names[0]
        if name is None or name not in self.outlines:
            raise BadInput(f"Name the array to use. The file holds: {', '.join(list(self.outlines)[:12])[:500]}.")
        return name

    def array(self, name: str | None) -> NDArray[Any]:
        name = self.pick(name)
        if not self._archive:
            return self.outlines[name]
        with _reading(), self._archive.open(f"{name}.npy") as member:
            return _read_npy(member.read(MAX_HEADER_BYTES + self.outlines[name].nbytes))


def load_rows(data: bytes | Path, width: int, name: str | None = None, limits: Limits | None = None) -> Rows:
    """Rows of `width` floats from a file. `name` picks among its arrays."""
    [rows] = load_prompt_rows([data], width, sys.maxsize, limits or Limits(), name)
    return rows


def load_prompt_rows(
    files: Sequence[bytes | Path], width: int, context: int, limits: Limits, name: str | None = None
) -> list[Rows]:
    """The rows of one prompt's files. Their sizes are added up and judged before any is unpacked."""
    chosen = []
    count = 0
    unpacked = 0
    for file in files:
        arrays = ArrayFile(file, limits, width)
        key = arrays.pick(name, width)
        count += len(as_matrix(arrays.outlines[key], width))
        unpacked += arrays.unpacked_bytes
        check_unpacked(unpacked, limits)
        check_rows(count, context)
        chosen.append((arrays, key))
    return [Rows(as_matrix(arrays.array(key), width)) for arrays, key in chosen]


def check_unpacked(size: int, limits: Limits) -> None:
    limits.check("vector_mb", size / MEGABYTE, "The vectors unpack to {} MB")


def check_rows(count: int, context: int) -> None:
    if count >= context:
        raise ContextOverflow(f"There are {count:,} rows, and the model's context holds {context:,}.")


def file_bytes(file: bytes | Path, limits: Limits) -> bytes:
    try:
        size = len(file) if isinstance(file, bytes) else file.stat().st_size
        limits.check("vector_mb", size / MEGABYTE, "The file has {} MB")
        return file if isinstance(file, bytes) else file.read_bytes()
    except OSError:
        raise BadInput("The file is not there. Uploads are removed after a while; add it again.") from None


def save_rows(rows: Rows | ArrayLike) -> bytes:
    """As a .npy file of float32."""
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(rows.values if isinstance(rows, Rows) else rows, np.float32))
    return buffer.getvalue()


def load_vector(data: bytes) -> list[float]:
    """The one vector in a .npy file, whatever its width."""
    if not data.startswith(npy.MAGIC_PREFIX):
        raise BadInput("The vector must be a .npy file.")
    with _reading():
        array = _read_npy(data)
    if array.size not in array.shape or array.size > MAX_WIDTH:
        raise BadInput(f"The array has the shape {list(array.shape)}; expected one vector of the model's width.")
    return list(array.astype(np.float64).ravel().tolist())


def as_matrix(array: NDArray[Any], width: int) -> NDArray[Any]:
    """[rows, width], from that, [width], [1, rows, width], or [width, rows] where it cannot mean the first."""
    matrix = np.atleast_2d(array[0] if array.ndim == 3 and len(array) == 1 else array)
    if matrix.ndim > 2 or not matrix.size:
        raise BadInput(f"The array has the shape {list(array.shape)}; expected one sequence, [rows, {width}].")
    if width not in matrix.shape:
        cause = f"The rows have width {matrix.shape[1]} (shape {list(array.shape)}); expected width {width}."
        raise WrongWidth(cause, *matrix.shape)
    return matrix if matrix.shape[1] == width else matrix.T


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise BadInput("The file is truncated or damaged.") from None


def _read_unpacked(data: bytes, limits: Limits, width: int | None) -> Arrays:
    if data.startswith(npy.MAGIC_PREFIX):
        return {"": _read_npy(data)}
    if data[4:9] == b"\0\0\0\0{":  # a header's length in eight bytes, then its JSON
        return _read_safetensors(data)
    if data.startswith(b"\x80"):
        raise BadInput(PICKLE_ADVICE)
    check_value_count(data, limits)
    return read_numbers(decode_text(data), limits, width)


def _read_npy(data: bytes) -> NDArray[Any]:
    """`numpy.load` would allocate whatever the header claims before it finds the data missing."""
    file = io.BytesIO(data)
    shape, fortran, kind = _npy_header(file)
    values = np.frombuffer(data, kind, min(math.prod(shape), len(data)), file.tell())
    return values.reshape(shape, order="F" if fortran else "C")


def _npy_header(file: io.BytesIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the order is Fortran's, and the type."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, kind = read_header(file)
    if kind.hasobject:
        raise BadInput("The array holds pickled Python objects. Save it as floats: array.astype('float32').")
    if kind == np.dtype("V2"):  # how numpy writes bfloat16
        kind = _float_type("bfloat16")
    elif kind.kind not in "fiu":
        raise BadInput(f"The array holds {kind.name} values, not real numbers.")
    return shape, fortran, kind


def _npz_outlines(archive: zipfile.ZipFile) -> Arrays:
    names = archive.namelist()
    if any(name.endswith(".pkl") for name in names):
        raise BadInput(PICKLE_ADVICE)
    if len(names) > MAX_ARRAYS:
        raise TooLarge(f"The file holds {len(names):,} arrays; the limit is {MAX_ARRAYS:,}.")
    outlines = {}
    refusals = []
    for name in (name for name in names if name.endswith(".npy")):
        # The other methods unpack a whole block, of any size, to give its first bytes. numpy never writes them.
        if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadInput("The file is compressed in an unusual way. Save it with numpy.savez_compressed.")
        try:
            with archive.open(name) as member:
                shape, _, kind = _npy_header(io.BytesIO(member.read(MAX_HEADER_BYTES)))
            outlines[name.removesuffix(".npy")] = np.broadcast_to(np.zeros((), kind), shape)
        except BadInput as refusal:  # labels are often saved beside the vectors
            refusals.append(refusal)
    if refusals and not outlines:
        raise refusals[0]
    return outlines


def _read_safetensors(data: bytes) -> Arrays:
    try:
        tensors = safetensors.deserialize(data)
    except safetensors.SafetensorError as error:
        raise ValueError(error) from None
    return {
        name: np.frombuffer(tensor["data"], _float_type(SAFETENSORS_TYPES[tensor["dtype"]])).reshape(tensor["shape"])
        for name, tensor in sorted(tensors, key=lambda entry: entry[0])
        if tensor["dtype"] in SAFETENSORS_TYPES
    }


def _float_type(name: str) -> Any:
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes  # most of a second, which every process would otherwise spend at its start

    return np.dtype(getattr(ml_dtypes, name))
