"""The runner's own process, which `recur run` becomes once the file is synced."""

import json
import os
import sys

from recur.errors import RecurError
from recur.runner.loop import Loop
from recur.runner.options import Options
from recur.runner.signals import serve_as_init
from recur.store.location import locate


def main() -> int:
    if os.getpid() == 1:
        serve_as_init()
    try:
        location = locate()
        os.chdir("/")  # or a deploy could delete the folder from under us
        Loop(location, Options(**json.loads(sys.argv[1]))).run()
    except RecurError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    return 0


sys.exit(main())
