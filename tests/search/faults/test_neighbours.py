"""Searches that share a home leave each other, and the champion, in one piece."""

import pytest

from search import registry
from tests.search.faults.drivers import SMALL, driving, stored
from tests.search.searches import RATES, assert_mirrored, write_space

pytestmark = [pytest.mark.system, pytest.mark.long]


@pytest.fixture(scope="module")
def pair(tiny_keys, tmp_path_factory):
    """The home of two searches that started together, when it was empty."""
    folder = tmp_path_factory.mktemp("pair")
    space = write_space(folder, tiny_keys | RATES, **SMALL, budget={"trials": 1})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BERTOXIC_HOME", str(folder / "home"))
        with driving("search", space, "--name", "a") as one, driving("search", space, "--name", "b") as other:
            one.ends_with(0)
            other.ends_with(0)
        yield folder / "home"


def test_two_searches_that_start_together_both_finish(pair):
    searches = [stored(pair / "searches" / name) for name in "ab"]
    for search in searches:
        assert_mirrored(search)
    assert sorted(search.record.verdict.version for search in searches) == [1, 2]
    # They trained the same recipe, so the second to reach the gate is no better.
    assert sorted(search.record.verdict.promoted for search in searches) == [False, True]


def test_when_every_trial_fails_the_cause_is_shown_once_and_the_champion_stays(pair, tiny_keys, tmp_path):
    before = registry.versions("bertoxic")
    keys = tiny_keys | {"train.learning_rate": {"log_uniform": [1e30, 1e31]}}
    with driving("search", write_space(tmp_path, keys, **SMALL, budget={"trials": 3})) as driver:
        said = driver.ends_with(2)
    assert said.count("the loss is nan") == 1 and "3 runs failed" in said
    assert registry.versions("bertoxic") == before
