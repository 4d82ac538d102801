"""Input past a limit is refused by name, in a process with little memory and processor time."""

import os
import subprocess
import sys

import pytest

LOAD_UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (400_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)
from recur.config.load import load
from recur.errors import InvalidFile
try:
    load(sys.argv[1])
except InvalidFile as error:
    print(error)
"""


def multiplying(seed):
    levels = (f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 20))
    return f"x-0: &a0 {seed}\n{''.join(levels)}"


CASES = {
    "limit of 200,000 schedules": lambda: "schedules:\n" + "".join(f" s{n}: x\n" for n in range(200_001)),
    "limit of 32 levels": lambda: "x-deep: " + "[" * 1_000_000,
    "than the limit of 32 levels": lambda: (
        "x-0: &a0 x\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 5000))
    ),
    "limit of 5,000,000 values": lambda: multiplying("[]"),
    "aliases expanded, the file is over the limit of 64 MB": lambda: multiplying("x" * 1000),
    "`defaults` is over the limit": lambda: (
        f"defaults: {{command: x, args: [{'x,' * 50_000}]}}\njobs:\n"
        + "".join(f" j{n}: {{}}\n" for n in range(10_000))
    ),
    "limit of 10,000 items": lambda: f"calendars: {{c: {{dates: [{'x,' * 10_001}]}}}}",
    "stopped after 500 errors": lambda: (
        "jobs:\n" + "".join(f" j{n}: {{timout: 1h}}\n" for n in range(20_000))
    ),
}


def load_under_a_cap(path):
    command = [sys.executable, "-c", LOAD_UNDER_A_CAP, path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("limit", CASES)
def test_past_a_limit(write, limit):
    assert limit in load_under_a_cap(write(CASES[limit]().encode()))


def test_a_huge_file_is_never_read(write):
    os.truncate(path := write(""), 10**10)
    assert "limit of 64 MB" in load_under_a_cap(path)


def test_included_files_share_the_size_limit(write, refused):
    os.truncate(write("", "big.yaml"), 64_000_000)
    assert "limit of 64 MB" in refused("include: big.yaml")[0].cause


def test_nesting_up_to_the_limit_is_read(read, refused):
    assert read(f"x-deep: {'[' * 31}{']' * 31}").schedules == {}
    assert "32 levels" in refused(f"x-deep: {'[' * 32}{']' * 32}")[0].cause
