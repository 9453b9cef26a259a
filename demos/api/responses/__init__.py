"""/v1/responses, with nothing stored: each request brings its whole conversation."""

from demos.api.responses.request import ResponseBody
from demos.api.responses.route import create

__all__ = ["ResponseBody", "create"]
