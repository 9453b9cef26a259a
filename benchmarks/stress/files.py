"""Pictures, arrays and documents, as the parts of a request."""

import base64
import io
import random
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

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


def noise_picture(side: int) -> bytes:
    """Another each time, and no two of its tiles are alike."""
    blocks = Image.frombytes("RGB", (16, 16), random.randbytes(16 * 16 * 3))
    blocks.resize((side, side), Image.Resampling.NEAREST).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def scanned_pdf(pages: int, lines: int = 35) -> bytes:
    """Pictures of print, with other numbers each time."""
    sheet = Image.new("L", (1240, 1754), "white")
    text = "\n".join(f"Order {random.randrange(10**6)} left the mill on the morning barge." for _ in range(lines))
    ImageDraw.Draw(sheet).text((100, 100), text, font=ImageFont.load_default(24), spacing=20)
    sheet.save(file := io.BytesIO(), "PDF", resolution=150, save_all=True, append_images=[sheet] * (pages - 1))
    return file.getvalue()


def packed_zeros(shape: tuple[int, ...], kind: type) -> bytes:
    """An .npz file a thousandth the size of its array."""
    file = io.BytesIO()
    np.savez_compressed(file, rows=np.zeros(shape, kind))
    return file.getvalue()


def array_of(data: str) -> Any:
    return np.load(io.BytesIO(base64.b64decode(data)))
