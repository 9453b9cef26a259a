"""Pictures, arrays and documents, as the parts of a request."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

Part = dict[str, Any]


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def text_part(text: str) -> Part:
    return {"type": "text", "text": text}


def picture_part(data: bytes, detail: str = "low") -> Part:
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded(data)}", "detail": detail}}


def rows_part(data: bytes) -> Part:
    return {"type": "prompt_embeds", "data": encoded(data)}


def file_part(name: str, data: bytes) -> Part:
    url = f"data:application/octet-stream;base64,{encoded(data)}"
    return {"type": "file", "file": {"filename": name, "file_data": url}}


def blank_picture(mode: str, size: tuple[int, int], kind: str = "PNG", shade: int = 1) -> bytes:
    file = io.BytesIO()
    Image.new(mode, size, shade).save(file, kind, compress_level=1)
    return file.getvalue()


def packed_zeros(shape: tuple[int, ...], kind: type) -> bytes:
    """An .npz file a thousandth the size of its array."""
    file = io.BytesIO()
    np.savez_compressed(file, rows=np.zeros(shape, kind))
    return file.getvalue()


def array_of(data: str) -> Any:
    return np.load(io.BytesIO(base64.b64decode(data)))
