"""Searches built by hand, with made-up scores whose causes the tests know."""

import numpy as np

from bertoxic.core.spans import Post, Span
from bertoxic.data.datasets.hatexplain import HateXplain
from bertoxic.data.splits import Splits
from bertoxic.metrics.record import Report, TrainingRecord
from bertoxic.metrics.scorecard import Scorecard
from bertoxic.metrics.span_scores import Objective, Scores
from bertoxic.recipe.schema import Recipe, vote_of
from bertoxic.training.inputs import Inputs
from search.selection.finalists import pick_finalists, select
from search.space.space import Space
from search.store.json_files import write_stored
from search.store.runs import Outcome, Run
from search.store.search import Search, SearchRecord, Verdict, Winner
from search.store.storage import Storage
from search.tracking.naming import claim_name
from search.tracking.observer import Observer
from search.tracking.tracker import tracking

POSTS = 690
HOSTILE = '</script><img src=x onerror="window.ran=1"><a href="#x">{{ 7*7 }}</a>'
AXES = {
    "model.ensemble": {"choice": ["none", "late_fusion", "multi_task"]},
    "train.learning_rate": {"log_uniform": [1e-5, 1e-4]},
    "eda.operations": {"subset": ["sr", "rd"]},
    "eda.alpha": {"uniform": [0.05, 0.9]},
    "decoder.max_false_alarms": 0.05,
}
KINDS = {
    "ngram": {
        "ngram.learning_rate": {"log_uniform": [3e-3, 1.5e-2]},
        "train.dropout": {"uniform": [0.1, 0.5]},
    },
    "frozen": {"head.width": {"choice": [32, 64]}, "head.learning_rate": {"log_uniform": [2e-3, 1e-2]}},
}
SHARED_AXES = {
    "model.ensemble": AXES["model.ensemble"],
    "train.damp_above": {"choice": [None, 2]},
    "eda.operations": {"subset": ["sr", "ri", "rs", "rd"]},
    "eda.alpha": {"choice": [0.1, 0.3, 0.7]},
    "hatexplain.filter": {"choice": ["none", "all", "toxic_only"]},
}


def empty_search(folder, name="made-up", axes=AXES, **settings):
    space = Space.load({"space": axes, **settings})
    search = Search(
        Storage(str(folder / name)), SearchRecord(name=name, space=space.content, run_id="", created=0)
    )
    posts = [Post("You fool.", (Span(4, 8),))] * 3 + [Post("Thanks.")]
    splits = Splits(posts, posts, posts, ["Hello."] * 200, ["Goodbye."] * 400)
    write_stored(search.folder / "inputs.json", Inputs(splits, HateXplain([], 0), {}))
    search.save()
    return search


def add_run(search, run_id, keys, per_post, purpose="trial", state="complete", false_alarms=0.02, **details):
    f1, number = float(np.mean(per_post)), len(search.runs)
    reports = [
        Report(
            "tagger", step, step / 4, 0.3, Objective(0, so_far), Scores(so_far, so_far, so_far, len(per_post))
        )
        for step in range(1, {"complete": 5, "failed": 1}.get(state, 2))
        for so_far in [f1 * (1 - 0.01 * (4 - step) ** 2)]
    ]
    outcome = None
    if state == "complete":
        record = TrainingRecord(
            dev=reports[-1].dev,
            dev_f1_per_post=tuple(np.round(per_post, 4).tolist()),
            false_alarms_tuning=false_alarms,
            slack=min(0, (search.space.base.decoder.max_false_alarms or 1) - false_alarms),
            posts_per_second=900.0 + 37 * (number % 11),
            data_versions={},
            train_posts=100,
            tokens=1000,
            seconds=40,
            device="cpu",
            code_version="0",
            reports=(),
            cut_short=details.pop("cut_short", False),
        )
        outcome = Outcome(record=record, decoder="paper (threshold 0.5)", size=400_000)
    run = Run(
        id=run_id,
        purpose=purpose,
        recipe=Recipe.from_keys(search.space.fixed | keys).to_keys(),
        state=state,
        started=number,
        ended=None if state == "running" else number + 1,
        seconds=10 * len(reports),
        reports=reports,
        outcome=outcome,
        **details,
    )
    search.save_run(run)
    return run


def scores(keys, random):
    """Only multi_task helps. Posts differ in difficulty, and each training adds noise."""
    difficulty = np.random.default_rng(0).beta(0.7, 0.5, POSTS)
    gain = 0.08 * (keys["model.ensemble"] == "multi_task")
    return np.clip(difficulty + gain + random.normal(0, 0.12, POSTS), 0, 1)


def add_trials(search, count):
    random = np.random.default_rng(1)
    for number in range(1, count + 1):
        keys = {
            "model.ensemble": ["none", "late_fusion", "multi_task"][number % 3],
            "train.learning_rate": float(f"{10 ** random.uniform(-5, -4):.3g}"),
            "eda.operations": [operation for operation in ("sr", "rd") if random.random() < 0.5],
            "eda.alpha": round(random.uniform(0.05, 0.9), 3),
        }
        if "model.encoder" in search.space.axes:
            keys["model.encoder"] = search.space.possible("model.encoder")[number % 2]
        state = "failed" if number % 12 == 7 else "pruned" if number % 6 == 4 else "complete"
        add_run(
            search,
            f"trial-{number:03}",
            keys,
            scores(keys, random) * (0.1 if number == 9 else 1),
            state=state,
            false_alarms=0.2 if number % 12 == 6 else 0.02,
            error=f"ValueError: {HOSTILE}" if state == "failed" else None,
        )
    return search


def give_scorecard(search, f1s=(1.0,) * 9 + (0.0,), **figures):
    """As registration would."""
    winner = search.record.winner
    usual = {
        "run": winner.weights,
        "judged_on": "holdout",
        "false_alarms": 0.0825,
        "harmless_posts": 400,
        "harmless_name": search.harmless_name,
        "max_false_alarms": search.space.base.decoder.max_false_alarms,
        "dev_f1": search.runs[winner.weights].dev_f1,
        "posts_per_second": 4567,
    }
    winner.scorecard = Scorecard.of(search.inputs.splits.holdout, f1s, None, **usual | figures)


def finish(search):
    """Confirm, ablate and register as a search does."""
    random, record = np.random.default_rng(2), search.record
    record.finalists = pick_finalists(search)
    for trial in record.finalists:
        for seed in (1, 2, 3):
            keys = search.runs[trial].recipe | {"train.seed": seed}
            add_run(
                search,
                f"{trial}-seed-{seed}",
                keys,
                scores(keys, random),
                "confirmation",
                of=trial,
                repeat=seed,
            )
    winner = record.winner = select(search)
    won, changes = search.runs[winner.trial].recipe, {None: {}}
    for key, axis in search.space.axes.items():
        if key in won:
            changes |= {name: {key: value} for name, value in axis.alternatives(won[key]).items()}
    for seed in (4, 5, 6):
        for index, (name, change) in enumerate(changes.items()):
            keys, run_id = won | change | {"train.seed": seed}, f"{winner.trial}-ablation-{index}-seed-{seed}"
            add_run(search, run_id, keys, scores(keys, random), "ablation", of=winner.trial, change=name)
    give_scorecard(search)
    record.verdict = Verdict(version=2, promoted=False, reason="Version 2 is no better than version 1.")
    record.stage = "finished"
    search.save()
    return search


def won_by_a_vote(folder, name, trials):
    """A finished search of two families. Its vote scores under the best trial, and more as served."""
    budget = {"trials": 2 * trials, "time": "5m"}
    search = empty_search(folder, name, SHARED_AXES, kinds=KINDS, budget=budget, vote=3)
    random, draws = np.random.default_rng(1), [each.samples() for each in search.space.families.values()]
    for number in range(1, trials + 1):
        keys, state = next(draws[number % 2]).to_keys(), "pruned" if number % 5 == 4 else "complete"
        add_run(search, f"trial-{number:03}", keys, scores(keys, random), state=state)
    voters = [search.runs.index(kind).best for kind in KINDS]
    keys = vote_of([Recipe.from_keys(run.recipe) for run in voters]).to_keys()
    details = {"of": voters[0].id, "voters": [run.id for run in voters], "added": dict.fromkeys(KINDS, 0.01)}
    vote = add_run(search, "vote-1", keys, 0.99 * scores(voters[0].recipe, random), "vote", **details)
    record = search.record
    record.finalists, record.winner = [vote.of], Winner(trial=vote.of, weights=vote.id, why="It led.")
    give_scorecard(search, dev_f1=round(vote.dev_f1 + 0.002, 4))
    record.stage, record.verdict = "finished", Verdict(version=1, promoted=True, reason="It is the first.")
    search.save()
    return search


def mirrored(search):
    """With all of it in MLflow."""
    search.record.run_id = claim_name(search)
    with tracking(search, Observer()):
        return search
