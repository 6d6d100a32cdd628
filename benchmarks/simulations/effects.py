"""How often the effects' intervals hold the truth, and how often a search finds a planted effect.

    python -m benchmarks.simulations.effects [--rounds 200] [--trials 40]

A round is a search by the real sampler and pruner, on scores that are made up from the noise of the trained
detectors in selection_noise.csv. It draws its posts anew, and each setting helps some posts and hurts others.
"""

import argparse
from collections import Counter
from statistics import fmean, median

import numpy as np

from benchmarks.simulations.gate import NOISE_FILE
from bertoxic.core.spans import Post, Span
from bertoxic.data.splits import Splits
from bertoxic.metrics.record import FOLDS, Report, TrainingRecord
from bertoxic.metrics.span_scores import Objective, Scores
from bertoxic.training.inputs import Inputs
from search.analysis.effect_table import effect_table
from search.scheduling.time_budget import TimeBudget
from search.scheduling.trials import TrialScheduler
from search.space.space import Space
from search.store.runs import Outcome, Run
from search.store.search import Search, SearchRecord
from search.store.storage import Storage

SPACE = {
    "model.kind": "ngram",
    "data.folds": 2,
    "model.ensemble": {"choice": ["none", "late_fusion", "multi_task"]},
    "eda.operations": {"subset": ["sr", "ri", "rs", "rd"]},
    "hatexplain.filter": {"choice": ["none", "all", "toxic_only"]},
    "train.seed": {"int_uniform": [0, 999999]},
}
TRUTH = {
    "late_fusion": 0,
    "multi_task": -0.025,
    "sr": 0,
    "ri": 0,
    "rs": 0,
    "rd": 0.015,
    "all": 0,
    "toxic_only": 0,
}
# How much fine-tunings of bert-base scatter around their recipe's mean.
RUN_NOISE = 0.004
FOLD_POSTS = 3000
SEARCHES = {"balanced": ("balanced", "none"), "adaptive, pruned": ("tpe", "median")}


def simulate(sampler: str, pruner: str, trials: int, seed: int) -> Search:
    random, scores = np.random.default_rng(seed), np.loadtxt(NOISE_FILE, delimiter=",").T
    recipes, by_seed = (scores[::2] + scores[1::2]) / 2, (scores[::2] - scores[1::2]) / 2**0.5

    def drawn(rows: np.ndarray) -> np.ndarray:
        """From one of these rows, whose mean over all posts is taken to be 0."""
        row = rows[random.integers(len(rows))]
        return random.choice(row - row.mean(), 2 * FOLD_POSTS)

    plain = recipes[0].mean() + drawn(recipes[:1])
    effects = {name: size + drawn(recipes[1:] - recipes[0]) for name, size in TRUTH.items()}
    space = Space.load(
        {"space": SPACE, "budget.trials": trials, "sampler": sampler, "pruner": pruner, "seed": seed}
    )
    search = Search(Storage(""), SearchRecord(name="simulated", space=space.content, run_id="", created=0))
    posts = [Post("You fool", (Span(4, 8),))] * 2 * FOLD_POSTS
    search.inputs = Inputs(Splits(posts, posts[:1], [], [], []))
    scheduler = TrialScheduler(search)
    while run := scheduler.next_trial(search, TimeBudget(search, 0, 0, 1)):
        values = [
            run.recipe["model.ensemble"],
            run.recipe["hatexplain.filter"],
            *run.recipe["eda.operations"],
        ]
        f1s = plain + sum(effects[value] for value in values if value in effects) + drawn(by_seed)
        _train(search, run, f1s + np.repeat(random.normal(0, RUN_NOISE, 2), FOLD_POSTS), scheduler)
    return search


def _train(search: Search, run: Run, f1s: np.ndarray, scheduler: TrialScheduler) -> None:
    for step, own in enumerate((f1s[:FOLD_POSTS], f1s), start=1):
        scores, first = Scores(own.mean(), 0, 0, len(own)), tuple(own.tolist()) * (step == 1)
        report = Report(FOLDS, step, step / 3, 0, Objective(0, scores.f1), scores, f1_per_post=first)
        search.runs[run.id] = run = run.model_copy(update={"reports": [*run.reports, report]})
        if scheduler.should_prune(run):
            search.runs[run.id] = run.model_copy(update={"state": "pruned", "ended": 1})
            return
    on_folds = {"folds": scores, "folds_f1_per_post": tuple(f1s.tolist())}
    record = TrainingRecord(scores, (), 0, 1, {}, 0, 0, 0, "cpu", "", (), False, **on_folds)
    outcome = Outcome(record=record, decoder="", size=0)
    search.runs[run.id] = run.model_copy(update={"state": "complete", "ended": 1, "outcome": outcome})


def summary(searches: list[Search]) -> dict[str, float]:
    found = [effect_table(search).effects for search in searches]
    every = [effect for effects in found for effect in effects]
    estimates = [(effect.estimate, TRUTH[effect.value]) for effect in every if effect.estimate]
    clear = Counter(
        effect.value for effect in every if effect.is_clear and effect.estimate.mean * TRUTH[effect.value] > 0
    )
    return {
        "covered": fmean(estimate.low <= truth <= estimate.high for estimate, truth in estimates),
        "half width": median((estimate.high - estimate.low) / 2 for estimate, _ in estimates),
        "any false claim": fmean(
            any(each.is_clear and not TRUTH[each.value] for each in own) for own in found
        ),
        **{f"found {size:+}": clear[name] / len(found) for name, size in TRUTH.items() if size},
        "pruned": fmean(run.state == "pruned" for search in searches for run in search.runs.values()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--trials", type=int, default=40)
    options = parser.parse_args()
    for name, settings in SEARCHES.items():
        figures = summary([simulate(*settings, options.trials, seed) for seed in range(options.rounds)])
        print(f"{name}: " + ", ".join(f"{key} {value:.3f}" for key, value in figures.items()), flush=True)


if __name__ == "__main__":
    main()
