"""What a search trains next: trials, its finalists on fresh seeds, a vote, and ablations of the winner."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bertoxic.recipe import Recipe, digest, vote_of
from search.selection import pick_finalists, select
from search.state.runs import Kind, Run
from search.state.search import Search
from search.trials.clock import Clock
from search.trials.proposer import Proposer
from search.voting import standing_vote, voters_with, weigh_vote

# This many failures without one success point to the set-up, not to the recipes.
HOPELESS_FAILURES = 8
MIN_ABLATION_SEEDS = 2


class Agenda:
    """Derives everything from the stored search, so it picks up wherever an earlier driver stopped."""

    def __init__(self, search: Search, clock: Clock) -> None:
        self.search, self.clock = search, clock
        self._proposer = Proposer(search.space, search.of_kind("trial"), search.record.earlier)
        self._interrupted = [run for run in search.runs.values() if run.state == "running"]
        self._exhausted = False

    @property
    def is_done(self) -> bool:
        return self.search.record.stage in {"registering", "finished"}

    def next_run(self, slots: int) -> Run | None:
        """None while the next step waits for running ones, and when all is done."""
        if self._interrupted:
            return self._interrupted.pop(0)
        while not self.is_done:
            run = self._next_of_stage(slots)
            if run or any(other.state == "running" for other in self.search.runs.values()):
                return run
            self._advance()
        return None

    def deadline(self, run: Run, slots: int) -> float:
        return self.clock.trial_deadline(slots) if run.kind == "trial" else self.clock.training_deadline()

    def on_end(self, run: Run) -> None:
        if run.kind == "trial":
            self._proposer.tell(run)

    def _next_of_stage(self, slots: int) -> Run | None:
        if self.search.record.stage == "searching":
            return self._next_trial(slots)
        return self._next_vote() if self.search.record.stage == "voting" else self._next_retraining()

    def _advance(self) -> None:
        search, record = self.search, self.search.record
        if record.stage == "searching":
            record.finalists = pick_finalists(search)
            record.stage = "confirming" if record.finalists else "registering"
        elif record.stage == "confirming":
            record.stage = "voting"
        elif record.stage == "voting":
            winner = weigh_vote(search, select(search))
            if not record.winner or record.winner.weights != winner.weights:
                record.winner, record.verdict = winner, None
            record.winner.why = winner.why
            record.stage = "ablating" if search.space.settings.ablate else "registering"
        else:
            record.stage = "registering"
        search.save()

    def _next_trial(self, slots: int) -> Run | None:
        trials, budget = self.search.of_kind("trial"), self.search.space.settings.budget
        states = Counter(run.state for run in trials)
        hopeless = states["failed"] >= HOPELESS_FAILURES and not states["complete"]
        # However short the time, a search goes on until it has a model.
        late = (states["complete"] or states["running"]) and not self.clock.fits_a_trial(slots)
        if len(trials) >= budget.trials or hopeless or late or self._exhausted:
            return None
        proposal = self._proposer.ask()
        if proposal is None:
            self._exhausted = True
            return None
        recipe, requested = proposal
        return _new_run(f"trial-{len(trials) + 1:03}", "trial", recipe, requested=requested)

    def _next_vote(self) -> Run | None:
        """A vote trains nothing, and the clock counts it as part of the closing."""
        winner = select(self.search)
        voters = voters_with(self.search, winner)
        if not voters or standing_vote(self.search, voters):
            return None
        recipe = vote_of([Recipe.from_keys(run.recipe) for run in voters])
        run_id = f"vote-{len(self.search.of_kind('vote')) + 1}"
        return _new_run(run_id, "vote", recipe, of=winner.trial, voters=[run.id for run in voters])

    def _next_retraining(self) -> Run | None:
        wanted = self._confirmations() if self.search.record.stage == "confirming" else self._ablations()
        run = next((run for run in wanted if run.id not in self.search.runs), None)
        if run and time.time() + self.search.runs[str(run.of)].seconds < self.clock.training_deadline():
            return run
        return None

    def _confirmations(self) -> Iterator[Run]:
        # Seed by seed, so that the finalists are level whenever time runs out.
        for number in range(1, self.search.space.settings.confirm.seeds + 1):
            for trial in self.search.record.finalists:
                recipe = self._reseeded(trial, f"confirmation {number}")
                yield _new_run(f"{trial}-seed-{number}", "confirmation", recipe, of=trial)

    def _ablations(self) -> Iterator[Run]:
        assert self.search.record.winner
        trial, space = self.search.record.winner.trial, self.search.space
        keys = self.search.runs[trial].recipe
        changes: dict[str | None, dict[str, Any]] = {None: {}}
        for key, axis in space.axes.items():
            if key in keys and key != "train.seed":
                changes |= {name: {key: value} for name, value in axis.alternatives(keys[key]).items()}
        for number in range(1, max(MIN_ABLATION_SEEDS, space.settings.confirm.seeds) + 1):
            # Not the confirmation's seeds: the winner was picked for doing well on those.
            base = self._reseeded(trial, f"ablation {number}").to_keys()
            for index, (name, change) in enumerate(changes.items()):
                recipe = space.complete(base | change)
                yield _new_run(
                    f"{trial}-ablation-{index}-seed-{number}", "ablation", recipe, of=trial, change=name
                )

    def _reseeded(self, trial: str, purpose: str) -> Recipe:
        seed = int(digest([self.search.space.settings.seed, purpose]), 16) % 2**31
        return Recipe.from_keys(self.search.runs[trial].recipe | {"train.seed": seed})


def _new_run(run_id: str, kind: Kind, recipe: Recipe, **details: Any) -> Run:
    return Run(id=run_id, kind=kind, recipe=recipe.to_keys(), started=time.time(), **details)
