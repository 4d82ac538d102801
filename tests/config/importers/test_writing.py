import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from recur.config.importers.writing import block

PIECES = [*"ab-01e.: #,[]{}?'\"\\\n\t*&!|>%@`~=é", "none", "no", "--", "0x"]
texts = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(texts, st.lists(texts, min_size=1, max_size=3))
def test_text_reads_back_as_it_was(text, words):
    keys = {"text": text, "words": words, "nested": {"text": text}}
    assert yaml.load("\n".join(block(keys, "")), yaml.BaseLoader) == keys
