from tests.support.command import recur, recur_on_each_store  # noqa: F401
