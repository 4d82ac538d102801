"""A runner in a fresh interpreter. Its one argument is `Options`, as JSON."""

import json
import sys

from recur.runner.options import Options
from recur.runner.serve import serve

sys.exit(serve(Options(**json.loads(sys.argv[1]))))
