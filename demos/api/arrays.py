"""Answers whose `data` is an array, as a .npy file in base64."""

import json
from collections.abc import Iterator
from typing import Any

from engines.internal import save_rows
from starlette.responses import Response, StreamingResponse

from demos.api.http import Json
from demos.api.keepalive import JSON
from demos.web.base64_data import base64_slices


def array_response(fields: Json, array: Any) -> Response:
    """It is written in slices. To encode a prompt's hidden states at once would hold the GIL for half a second."""

    def pieces() -> Iterator[bytes]:
        yield json.dumps(fields | {"data": ""}).removesuffix('"}').encode()
        yield from base64_slices(save_rows(array))
        yield b'"}'

    return StreamingResponse(pieces(), media_type=JSON)
