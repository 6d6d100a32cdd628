import numpy as np
import pytest

from search.selection.greedy import select_members

POSTS = 690
NAMES = [f"other-{number}" for number in range(15)]


def test_it_takes_the_members_that_help_and_stops():
    alone, gains = np.full(POSTS, 0.6), {"other-3": 0.02, "other-7": 0.01, "other-9": 0.0005}
    found = select_members(
        "first", NAMES, 5, lambda vote: alone + sum(gains.get(name, 0) for name in vote), alone
    )
    assert found.weights == {"first": 1, "other-3": 1, "other-7": 1}
    assert found.held_out_gain == pytest.approx(0.03)


@pytest.mark.parametrize(
    "best", [{"first": 1, "other-3": 3}, {"first": 3, "other-3": 1}, {"first": 2, "other-3": 3}]
)
def test_it_finds_the_weights_that_help_most(best):
    def score(vote):
        shares = [each.get("other-3", 0) / sum(each.values()) for each in (vote, best)]
        return np.full(POSTS, 0.7 - 0.2 * abs(shares[0] - shares[1]))

    assert select_members("first", ["other-3"], 2, score, score({"first": 1})).weights == best


def test_members_that_only_add_noise_show_no_gain_on_held_out_posts():
    seen, held_out = [], []
    for seed in range(100):
        random, alone = np.random.default_rng(seed), np.full(POSTS, 0.6)
        noise = {name: random.normal(0, 0.1, POSTS) for name in ["first", *NAMES]}

        def score(vote, noise=noise, alone=alone):
            return alone + sum(noise[name] for name in vote if name != "first")

        found = select_members("first", NAMES, 3, score, alone)
        seen.append(score(found.weights).mean() - 0.6)
        held_out.append(found.held_out_gain)
    assert np.mean(seen) > 0.007
    assert abs(np.mean(held_out)) < np.mean(seen) / 3


def test_a_vote_that_breaks_a_bound_is_never_chosen():
    alone = np.full(POSTS, 0.6)
    allowed = select_members("first", NAMES, 4, lambda vote: alone + 0.01 if len(vote) < 3 else None, alone)
    assert len(allowed.weights) == 2
    assert select_members("first", NAMES, 4, lambda vote: None, alone) is None
