"""The soak's command line."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from soak.trial import run_trial


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m soak", description="Kill runners at random, and judge the result."
    )
    parser.add_argument("--postgres", action="store_true", help="three hosts, and faults of the database too")
    parser.add_argument("--kills", type=int, default=100, metavar="N")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), metavar="S")
    options = parser.parse_args()

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    folder = Path(tempfile.mkdtemp(prefix="recur-soak-"))
    print(f"seed {options.seed}, in {folder}", flush=True)
    figures, findings = run_trial(folder, options.kills, options.seed, postgres=options.postgres)
    for name, figure in sorted(figures.items()):
        print(f"{figure:>9,}  {name}")
    print(*findings, f"{len(findings)} violations", sep="\n")
    if not findings:
        shutil.rmtree(folder)
    return 1 if findings else 0


sys.exit(main())
