"""What the page and the routes both need of HTTP: declarations, errors, access, visitors, uploads and streams."""

from typing import Any

Json = dict[str, Any]  # an object
