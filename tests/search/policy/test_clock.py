import pytest

from search.policy.clock import Clock, Closing
from tests.search.searches import Desk, stored_search

HOUR, BASE = 3600, 85_000_000


def kept_back(search, closing):
    return HOUR - Clock(search, 0, 0, 1, closing).training_deadline()


def searched(folder, size, speed, **settings):
    desk = Desk(stored_search(folder, budget={"time": "1h"}, **settings))
    desk.finish(desk.next_job(), 0.5, speed=speed)
    desk.search.runs["trial-001"].outcome.size = size
    return desk.search


def test_the_closing_work_is_timed_by_the_driver_s_cpu_however_fast_the_trials_predicted(tmp_path):
    on_gpu, on_cpu = (searched(tmp_path / str(speed), BASE, speed) for speed in (5000, 5))
    slow, fast = Closing(flops=20e9), Closing(flops=200e9)
    assert kept_back(on_gpu, slow) == kept_back(on_cpu, slow) > 150
    assert kept_back(on_gpu, slow) - 30 == pytest.approx(10 * (kept_back(on_gpu, fast) - 30))


def test_before_any_run_has_ended_the_largest_encoder_counts(tmp_path):
    fresh = stored_search(tmp_path / "fresh", budget={"time": "1h"})
    assert kept_back(fresh, Closing(size=BASE)) == kept_back(searched(tmp_path, BASE, 1), Closing())


def test_a_vote_s_members_all_count_and_training_keeps_most_of_the_time(tmp_path):
    alone, voting = searched(tmp_path / "1", BASE, 1), searched(tmp_path / "3", BASE, 1, vote=3)
    assert kept_back(voting, Closing()) - 30 == pytest.approx(3 * (kept_back(alone, Closing()) - 30))
    assert kept_back(alone, Closing(flops=1e6)) == pytest.approx(0.4 * HOUR)
