"""recur schema"""

import json

from recur.config.schema import json_schema


def command() -> None:
    """Print the file's JSON Schema, with which editors complete and check it.

    Example:
      recur schema > recur.schema.json
    """
    print(json.dumps(json_schema(), indent=2))
