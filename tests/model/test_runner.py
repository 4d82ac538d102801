import pytest

from recur.model.runner import is_older


@pytest.mark.parametrize(
    ("older", "newer"),
    [(None, "0.2.0"), ("0.2.0.dev0", "0.2.0"), ("0.9.1", "0.10.0"), ("0.2.0", "0.3.0.dev0")],
)
def test_versions_are_ordered(older, newer):
    assert is_older(older, newer)
    assert not is_older(newer, newer)
    assert older is None or not is_older(newer, older)
