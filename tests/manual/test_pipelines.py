"""Both jobs of the how-to, run as written. The state is on the same server as their data."""

import gzip
import os
import re
import time

import pytest

from tests.manual.pages import DOCS, follow, shell
from tests.support.command import Recur
from tests.support.postgres import find_programs


@pytest.fixture
def recur(postgres_server, tmp_path):
    with Recur(tmp_path, postgres_server.new_database()) as command:
        command.env |= {"PGHOST": postgres_server.folder, "PGUSER": "recur"}
        for name in ("psql", "pg_dump", "createdb", "dropdb"):
            (tmp_path / name).symlink_to(f"{find_programs()}/{name}")
        yield command


def follow_section(title, recur):
    section = recur.folder / "section.md"
    section.write_text(
        re.search(rf"(?ms)^## {title}\n.*?(?=^## |\Z)", (DOCS / "pipelines.md").read_text())[0]
    )
    return follow(section, recur)


def test_the_backup(recur):
    shell(recur, "createdb shop && psql shop -c 'CREATE TABLE orders AS SELECT generate_series(1, 99) AS id'")
    old = recur.folder / "dumps" / "old.sql.gz"
    old.parent.mkdir()
    old.write_bytes(gzip.compress(b""))
    os.utime(old, (0, time.time() - 40 * 86400))
    assert follow_section("A backup", recur) == 8
    assert shell(recur, "psql -At restored -c 'SELECT count(*) FROM orders'") == "99\n"
    assert list(recur.folder.glob("vault/*.sql.gz")) and not old.exists()


def test_the_etl(recur):
    assert follow_section("An hourly ETL", recur) == 13
