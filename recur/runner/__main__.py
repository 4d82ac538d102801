"""What `recur run` becomes. The one argument is `Options`, as JSON."""

import sys

from recur.runner.main import main
from recur.runner.options import Options

sys.exit(main(Options.from_json(sys.argv[1])))
