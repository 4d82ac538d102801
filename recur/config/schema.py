"""The file's JSON Schema, with which editors complete and check it."""

from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from recur.config.shapes import FileKeys
from recur.config.values import LONGEST_NAME, NAME_PATTERN
from recur.model.declared import TIMING_KINDS


class _ForEditors(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.get_union_of_schemas(
            [super().nullable_schema(schema), {"enum": ["none", "None", "NONE"]}]
        )

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = TypeAdapter(FileKeys).json_schema(schema_generator=_ForEditors)
    for section in ("calendars", "jobs", "schedules", "queues"):
        schema["properties"][section]["propertyNames"] = {
            "pattern": f"^{NAME_PATTERN}$",
            "maxLength": LONGEST_NAME,
        }
    schema["$defs"]["ScheduleKeys"]["oneOf"] = [{"required": [kind]} for kind in TIMING_KINDS]
    return schema | {
        "$schema": _ForEditors.schema_dialect,
        "title": "recur schedules",
        "type": ["object", "null"],
        "patternProperties": {"^x-": {"description": "Ignored by recur: a place for anchors."}},
    }
