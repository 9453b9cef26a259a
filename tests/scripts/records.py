"""Writes the records' types for the scripts, from the Python classes that define them. `make lint` runs it."""

import importlib
import json
import subprocess

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import is_typeddict

from tests.support import ROOT

# By folder of assets/js: the modules whose pydantic models and TypedDicts it uses.
RECORDS = {
    "conversation": [
        "demos.conversations.saved",
        "demos.feedback.results",
        *(f"demos.ui.conversation.{name}" for name in ("block", "read_aloud", "models", "voting")),
    ],
    "kit": ["demos.ui.archive"],
    "lab": ["demos.lab.tab"],
    "speech": [
        *(f"demos.transcripts.{name}" for name in ("records", "editing", "downloads")),
        *(f"demos.speech.{name}" for name in ("jobs", "tab")),
    ],
}


class Schema(GenerateJsonSchema):
    """JSON Schema in the form that json2ts reads best."""

    def field_title_should_be_set(self, schema):
        return False  # it would make a type of each title

    def field_is_required(self, field, total):
        return field.get("required", total)  # a record is written with its defaults

    def tuple_schema(self, schema):
        described = super().tuple_schema(schema)
        if "prefixItems" in described:
            described["items"] = described.pop("prefixItems")
        return described


def record_types(module_name):
    members = vars(importlib.import_module(module_name)).values()
    classes = [member for member in members if isinstance(member, type) and member.__module__ == module_name]
    return [each for each in classes if issubclass(each, BaseModel) or is_typeddict(each)]


def typescript(types):
    inputs = [(each, "serialization", TypeAdapter(each)) for each in types]
    _, schema = TypeAdapter.json_schemas(inputs, schema_generator=Schema)
    schema |= {"title": "Records", "type": "object"}
    banner = "// Written by tests/scripts/records.py."
    command = ["json2ts", "--unreachableDefinitions", "--no-additionalProperties", "--bannerComment", banner]
    return subprocess.run(command, input=json.dumps(schema), stdout=subprocess.PIPE, text=True, check=True).stdout


if __name__ == "__main__":
    for folder, modules in RECORDS.items():
        types = [each for module in modules for each in record_types(module)]
        (ROOT / "assets/js" / folder / "records.d.ts").write_text(typescript(types), encoding="utf-8")
