import os

from search.common.environment import environment


def test_variables_are_put_back_even_if_the_block_removed_them(monkeypatch):
    monkeypatch.setenv("BERTOXIC_WAS_SET", "before")
    values = {"BERTOXIC_WAS_SET": "during", "BERTOXIC_WAS_UNSET": "during"}
    with environment(values):
        assert {name: os.environ.pop(name) for name in values} == values
    assert [os.environ.get(name) for name in values] == ["before", None]
