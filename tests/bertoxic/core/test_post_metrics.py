import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from bertoxic.metrics.post_scores import precision_at, precision_on
from bertoxic.metrics.rates import Rate

RATES = st.integers(1, 3000).flatmap(lambda posts: st.builds(Rate, st.integers(0, posts), st.just(posts)))


def test_precision_falls_with_the_prevalence():
    recall, alarms = Rate(90, 100), Rate(10, 100)
    assert precision_on(recall, alarms).share == 0.9
    assert precision_at(0.05, recall, alarms).share == pytest.approx(0.045 / (0.045 + 0.095))


@given(RATES, RATES)
def test_at_the_samples_own_prevalence_it_is_the_samples_precision(recall, alarms):
    own, found = (
        precision_on(recall, alarms),
        precision_at(recall.posts / (recall.posts + alarms.posts), recall, alarms),
    )
    if not recall.marked + alarms.marked:
        assert own is found is None
        return
    assert found.share == pytest.approx(own.share)
    low, high = found.interval
    assert 0 <= low <= found.share <= high <= 1 and low < high


@pytest.mark.parametrize(("recall", "toxic", "alarms", "harmless"), [(0.8, 20, 0.02, 60), (0.5, 40, 0.2, 40)])
def test_the_interval_holds_the_true_precision(recall, toxic, alarms, harmless):
    true, covered = 0.05 * recall / (0.05 * recall + 0.95 * alarms), 0
    for caught, first in enumerate(binom.pmf(range(toxic + 1), toxic, recall)):
        for marked, second in enumerate(binom.pmf(range(harmless + 1), harmless, alarms)):
            found = precision_at(0.05, Rate(caught, toxic), Rate(marked, harmless))
            covered += first * second * bool(found and found.interval[0] <= true <= found.interval[1])
    assert 0.95 <= covered < 0.999
