import math

import pytest

from bertoxic.models.backbones.encoders import Shape
from search.scheduling.costs import FINALIZATION_SECONDS as OVERHEAD
from search.scheduling.costs import Costs
from search.scheduling.time_budget import TimeBudget
from tests.search.searches import RATES, Desk, stored_search

HOUR, SHAPES = 3600, {"base": Shape(110_000_000, 85_000_000, 768, 12)}


def kept_back(search, flops=30e9, shapes=SHAPES):
    return HOUR - TimeBudget(search, 0, 0, 1, Costs(flops, shapes)).training_deadline


def searched(folder, speed=1, **settings):
    desk = Desk(stored_search(folder, RATES | {"model.encoder": "base"}, budget={"time": "1h"}, **settings))
    for _ in range(settings.get("vote", 1)):
        desk.finish(desk.next_job(), 0.5, speed=speed)
    return desk.search


def test_the_finalization_is_timed_by_the_driver_s_cpu_however_fast_the_trials_predicted(tmp_path):
    on_gpu, on_cpu = (searched(tmp_path / str(speed), speed) for speed in (5000, 5))
    assert kept_back(on_gpu, 20e9) == kept_back(on_cpu, 20e9) > 150
    assert kept_back(on_gpu, 20e9) - OVERHEAD == pytest.approx(10 * (kept_back(on_gpu, 200e9) - OVERHEAD))


def test_a_large_vocabulary_takes_longer_to_register(tmp_path):
    search, multilingual = searched(tmp_path), {"base": Shape(280_000_000, 85_000_000, 768, 12)}
    assert kept_back(search, shapes=multilingual) > kept_back(search) + 30


def test_time_is_kept_for_both_encoders_of_late_fusion_whichever_trial_came_last(tmp_path):
    keys = {"model.encoder": "base", "model.ensemble": {"choice": ["none", "late_fusion"]}}
    desk = Desk(stored_search(tmp_path / "fused", RATES | keys, budget={"time": "1h"}))
    ensembles = []
    while "late_fusion" not in ensembles or ensembles[-1] != "none":
        desk.finish(job := desk.next_job(), 0.5)
        ensembles.append(job.recipe.model.ensemble)
    alone = kept_back(searched(tmp_path / "plain"), 90e9)
    assert kept_back(desk.search, 90e9) - OVERHEAD == pytest.approx(2 * (alone - OVERHEAD))


def test_the_two_fine_tunings_that_may_vote_count_and_training_keeps_most_of_the_time(tmp_path):
    alone, voting = searched(tmp_path / "1"), searched(tmp_path / "3", vote=3)
    assert kept_back(voting, 90e9) - OVERHEAD == pytest.approx(2 * (kept_back(alone, 90e9) - OVERHEAD))
    assert kept_back(alone, 1e6) == pytest.approx(0.4 * HOUR)


def test_the_first_trial_has_no_deadline_and_a_fragment_never_wins_in_its_place(tmp_path):
    desk = Desk(stored_search(tmp_path, budget={"time": "10m", "trials": 2}, confirm={"seeds": 0}), slots=2)
    first, second = desk.next_job(), desk.next_job()
    assert first.deadline is None and math.isfinite(second.deadline)
    desk.finish(second, 0.2, cut_short=True)
    desk.finish(first, 0.1)
    assert desk.next_job() is None and desk.search.record.winner.weights == first.run_id
    assert desk.search.runs[second.run_id].was_cut_short


def test_no_fine_tuning_starts_that_would_end_late_at_the_pace_of_the_earlier_ones(tmp_path):
    keys = RATES | {"model.encoder": "base", "train.epochs": {"choice": [1, 8]}}
    search = stored_search(tmp_path, keys, budget={"time": "1h"}, confirm={"seeds": 0})
    desk = Desk(search, costs=(costs := Costs(30e9, SHAPES)))
    desk.finish(short := desk.next_job(), 0.5, seconds=100)
    end = TimeBudget(search, 0, 0, 3, costs).trial_deadline

    def admitted(seconds_left):
        budget = TimeBudget(search, 0, end - seconds_left, 3, costs)
        return [budget.fits(short.recipe.replace({"train.epochs": epochs}), "") for epochs in (1, 8)]

    assert short.recipe.train.epochs == 1
    assert list(map(admitted, (90, 110, 900))) == [[False, False], [True, False], [True, True]]
