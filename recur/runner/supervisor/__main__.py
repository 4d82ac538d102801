"""The supervisor's entry point. Descriptor 0 is a socket to the runner, and 1 the lock of its folder."""

import os
import sys

if __name__ == "__main__":
    # Under its short name, the package loads without the rest of recur.
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))
    __import__("supervisor.service").service.main()
