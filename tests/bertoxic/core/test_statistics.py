import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bertoxic.metrics.estimates import Estimate
from bertoxic.metrics.statistics import interval, largest_loss, paired_test, sign_test

f1 = st.integers(0, 20).map(lambda twentieths: twentieths / 20)


def test_agrees_with_scipy():
    first, second = np.random.default_rng(0).random((2, 40))
    assert paired_test(first, second).p_value == pytest.approx(
        stats.ttest_rel(first, second, alternative="greater").pvalue
    )
    assert interval(first, 0.9) == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval(0.9))


def test_too_few_values_prove_nothing():
    assert interval([0.7]) == (-math.inf, math.inf)
    assert not paired_test([1.0], [0.0]).shows_better()
    assert not paired_test([1.0] * 3, [0.0] * 3).shows_better()
    assert paired_test([1.0] * 5, [0.0] * 5).shows_better()


def test_unpaired_scores_are_refused():
    with pytest.raises(ValueError, match="Cannot pair"):
        paired_test([1.0, 0.5], [0.5])


@given(st.lists(st.tuples(f1, f1), min_size=1, max_size=30))
def test_neither_equal_scores_nor_both_sides_win(pairs):
    first, second = zip(*pairs, strict=True)
    assert not paired_test(first, first).shows_better()
    assert not (paired_test(first, second).shows_better() and paired_test(second, first).shows_better())


def test_the_sign_test_is_exact_and_ignores_ties():
    first, second = [1] * 9 + [0] * 2 + [1] * 50, [0] * 9 + [1] * 2 + [1] * 50
    assert sign_test(first, second).p_value == pytest.approx(
        stats.binomtest(9, 11, alternative="greater").pvalue
    )
    assert sign_test(first, first).p_value == 1


@pytest.mark.parametrize(("posts", "share"), [(20, 0.1), (100, 0.02), (220, 0.06), (800, 0.02)])
def test_the_largest_loss_covers_a_rare_loss_that_a_sample_can_miss(posts, share):
    def bound(lost):
        return largest_loss([0] * lost + [1] * (posts - lost), [1] * posts)

    missed = sum(stats.binom.pmf(lost, posts, share) for lost in range(min(posts, 40)) if bound(lost) < share)
    assert missed <= 0.065


def test_an_interval_holds_for_new_templates():
    random, covered = np.random.default_rng(0), 0
    for _ in range(300):
        sizes = random.integers(5, 40, 15)
        f1 = Estimate.of_f1(
            random.random(15).repeat(sizes).tolist(), np.repeat(list("abcdefghijklmno"), sizes).tolist()
        )
        covered += f1.low <= 0.5 <= f1.high
    assert 270 <= covered < 300
