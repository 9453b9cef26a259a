import json
import re

from demos.api import api_routes
from demos.api.openapi import describe
from engines import Quartet


def test_every_route_describes_itself():
    routes = api_routes(Quartet())
    document = describe(routes)
    for route in routes:
        operation = document["paths"][route.path.replace(":path", "")]["post" if route.method == "POST" else "get"]
        assert operation["summary"], f"the handler of {route.path} needs a docstring"
        assert bool(operation["security"]) == (route.path != "/health")
        assert bool(route.body) == ("requestBody" in operation) == (route.method == "POST")
    named = re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document, allow_nan=False))
    assert set(named) == set(document["components"]["schemas"])
