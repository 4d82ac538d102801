"""Cases from other schedulers' test suites, when the corpus lies beside the checkout."""

import json
from pathlib import Path

import pytest

from recur.errors import Invalid
from tests.timing.support import checked, timing_of, utc_slots

CORPUS = Path(__file__).parents[3] / "shared" / "conformance"
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="no conformance corpus")


def rows(name):
    path = CORPUS / name
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@pytest.mark.parametrize("row", rows("cron.jsonl"), ids=lambda row: row["cron"])
def test_cron(row):
    timing = timing_of(cron=row["cron"], timezone=row["timezone"])
    assert utc_slots(timing, row["after"], len(row["next"])) == row["next"]


@pytest.mark.parametrize("row", rows("cron-invalid.jsonl"), ids=lambda row: row["cron"])
def test_invalid_cron(row):
    with pytest.raises(Invalid):
        checked(cron=row["cron"])


@pytest.mark.parametrize("row", rows("rrule.jsonl"), ids=lambda row: row["rrule"])
def test_rrule(row):
    timing = timing_of(rrule=row["rrule"], timezone=row["timezone"], start=row["start"])
    assert utc_slots(timing, "1900-01-01", len(row["first"])) == row["first"]
