import json

import jsonschema
import yaml

from recur.config.schema import json_schema


def schema_errors(text):
    as_editors_see_it = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return list(jsonschema.Draft202012Validator(json_schema()).iter_errors(as_editors_see_it))
