"""Searches that share a home leave each other, and the champion, in one piece."""

import pytest

from tests.search.faults.drivers import SMALL, driving, stored
from tests.search.searches import RATES, assert_mirrored, write_space

pytestmark = pytest.mark.system


def test_two_searches_that_start_together_in_an_empty_home_both_finish(home, tiny_keys, tmp_path):
    space = write_space(tmp_path, tiny_keys | RATES, **SMALL, budget={"trials": 1})
    with driving("search", space, "--name", "a") as one, driving("search", space, "--name", "b") as other:
        one.ends_with(0)
        other.ends_with(0)
    searches = [stored(home / "searches" / name) for name in "ab"]
    for search in searches:
        assert_mirrored(search)
    assert sorted(search.record.verdict.version for search in searches) == [1, 2]
    # They trained the same recipe, so the second to reach the gate is no better.
    assert sorted(search.record.verdict.promoted for search in searches) == [False, True]
