"""A trial that only waits, and reports as a real one does. It loads no torch, so many workers fit."""

import pickle
import time
from random import Random

from ray import tune

from bertoxic.metrics.record import Report, TrainingRecord
from bertoxic.metrics.span_scores import Objective, Scores
from search.store.runs import Outcome

DEV_POSTS, LOOKS = 690, 4


def wait(seconds: float, config: dict, corpus: object) -> None:
    task, reports = pickle.loads(config["task"]), []
    random = Random(task.run_id)
    f1 = 0.6 - abs(task.recipe.train.dropout - 0.2) / 10 + random.gauss(0, 0.01)
    for look in range(1, LOOKS + 1):
        time.sleep(seconds / LOOKS)
        reports.append(
            Report("tagger", look, look / LOOKS, 0.1, Objective(0, f1), Scores(f1, f1, f1, DEV_POSTS))
        )
        if look < LOOKS:
            tune.report({"run": task.run_id, "report": reports[-1], "seconds": seconds / LOOKS})
    f1s = tuple(round(random.random(), 4) for _ in range(DEV_POSTS))
    record = TrainingRecord(
        reports[-1].dev, f1s, 0.01, 1000, {}, 1, 1, seconds, "cpu", "0", tuple(reports), False
    )
    outcome = Outcome(record=record, decoder="paper", size=1)
    tune.report({"run": task.run_id, "outcome": outcome, "seconds": seconds / LOOKS, "done": True})
