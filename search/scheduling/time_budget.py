"""Share a time budget between the trials, their retraining and the registration of the winner."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from statistics import median

from bertoxic.recipe.schema import Recipe
from bertoxic.recipe.variants import variant
from search.analysis.gain import baseline_trial
from search.scheduling.costs import Costs, encoders_in
from search.store.runs import Run
from search.store.search import Search

# Shares of the budget.
MOST_FOR_CONFIRMATION, MOST_FOR_MEASURING, MOST_FOR_CLOSING = 0.3, 0.2, 0.4
LATEST_RUNS = 20
# A trial that meets its deadline still scores and stores its model.
SLACK = 1.25


@dataclass(frozen=True)
class Clock:
    search: Search
    started: float
    now: float
    slots: int
    """How many runs go on at once."""
    costs: Costs = field(default_factory=Costs)
    has_room: Callable[[str], bool] = lambda kind: True
    """Whether a worker is free for this `model.kind`."""
    _fitting: dict[tuple[str, str], bool] = field(default_factory=dict, init=False)

    @property
    def budget(self) -> float:
        return self.search.space.settings.budget.seconds or math.inf

    def deadline(self, run: Run) -> float:
        """The first trial has none, as what a clock leaves of a model is no use. Nor has a vote."""
        index = self.search.runs.index()
        is_first = not index.completed and next((t for t in index.trials if not t.ended), run).id == run.id
        if run.purpose == "vote" or is_first:
            return math.inf
        return (
            self._deadline_of(run.recipe["model.kind"])
            if run.purpose == "trial"
            else self.training_deadline()
        )

    def _deadline_of(self, kind: str) -> float:
        """A first model of another family is worth more than retraining those that are there."""
        is_first = self.search.space.families and not self._timed(kind)
        return self.training_deadline() if is_first else self.trial_deadline()

    def _timed(self, kind: str) -> list[Run]:
        return self.search.runs.index(kind).completed

    def closing_seconds(self) -> float:
        indexes = map(self.search.runs.index, self.search.space.each_family)
        runs = [run for own in indexes for run in own.leaders + own.trials[-LATEST_RUNS:]]
        runs.sort(key=lambda run: encoders_in(run.recipe))  # The dearest stands for its backbone.
        backbones = {
            (run.recipe["model.kind"], run.recipe.get("model.encoder")): run for run in runs if not run.error
        }
        voters, members = max(1, self.search.space.settings.vote), []
        for run in backbones.values():
            # A vote of heads runs their encoder once.
            members += [Recipe.from_keys(run.recipe)] * (1 if run.variant.shares_encoder else voters)
        return self._closing(members)

    def _closing(self, members: Sequence[Recipe]) -> float:
        space = self.search.space
        cascades = space.settings.vote > 0 and any(not variant(kind).has_encoder for kind in space.families)
        return self.costs.closing(self.search.inputs.splits, members, cascades)

    def training_deadline(self) -> float:
        """When all training must end."""
        if self.budget == math.inf:
            return math.inf
        return self.started + self.budget - min(self.closing_seconds(), MOST_FOR_CLOSING * self.budget)

    def trial_deadline(self) -> float:
        """When the trials must end. Until one is done, having a winner counts for more than confirming it."""
        search, confirm = self.search, self.search.space.settings.confirm
        whole, leader = search.runs.index().completed, search.runs.index().best
        # Listed recipes were asked for, and retrainings get only what they leave.
        if self.budget == math.inf or not leader or search.space.grid:
            return self.training_deadline()
        # The last trial to end may bring a slower family to the top.
        leaders = filter(None, (search.runs.index(kind).best for kind in search.space.each_family))
        slowest = max(map(self.seconds_to_repeat, leaders))
        confirming = SLACK * math.ceil(confirm.finalists * confirm.seeds / self.slots) * slowest
        measuring, baseline = 0.0, baseline_trial(search)
        if baseline and len(whole) > confirm.finalists:
            measuring = SLACK * math.ceil(confirm.seeds / self.slots) * self.seconds_to_repeat(baseline)
        return (
            self.training_deadline()
            - min(confirming, MOST_FOR_CONFIRMATION * self.budget)
            - min(measuring, MOST_FOR_MEASURING * self.budget)
        )

    def seconds_for(self, recipe: Recipe) -> float:
        """What the trials of its kind have taken. Until one has ended, an estimate."""
        inputs, timed = self.search.inputs, self._timed(recipe.model.kind)
        if not timed:
            return self.costs.training(recipe, inputs) + self.costs.encoding(recipe, inputs) / self.slots
        return median(map(self.seconds_to_repeat, timed[-LATEST_RUNS:]))

    def seconds_to_repeat(self, run: Run) -> float:
        if run.voters:
            return sum(self.seconds_to_repeat(self.search.runs[voter]) for voter in run.voters)
        # The first heads also waited for their encoder, which a later one need not.
        heads = self._timed(run.recipe["model.kind"]) if run.variant.shares_encoder else []
        alike = (each for each in heads if each.recipe["model.encoder"] == run.recipe["model.encoder"])
        timed = list(islice(alike, self.slots + LATEST_RUNS))
        if any(run is first for first in timed[: self.slots]):
            later = [each.seconds for each in timed[self.slots :]]
            recipe, inputs = Recipe.from_keys(run.recipe), self.search.inputs
            return min(run.seconds, median(later) if later else self.costs.training(recipe, inputs))
        return run.seconds

    def fits(self, recipe: Recipe, seconds: float) -> bool:
        """Whether a trial that starts now would finish, and leave time to register a model of its size."""
        if self.search.space.families and self._is_untried(recipe):
            seconds += self._closing([recipe]) - self._closing([])
        return self.now + seconds < self._deadline_of(recipe.model.kind)

    def admits(self, recipe: Recipe) -> bool:
        """For what a family's usual time does not tell: another encoder, or a longer fine-tuning."""
        kind, costs, inputs = recipe.model.kind, self.costs, self.search.inputs
        if self.budget == math.inf:
            return True
        if self.search.space.families and self._is_untried(recipe):
            if (key := (kind, recipe.model.encoder)) not in self._fitting:  # It is asked thousands of times.
                seconds = costs.training(recipe, inputs) + costs.encoding(recipe, inputs)
                self._fitting[key] = not self.search.runs.index(kind).trials or self.fits(recipe, seconds)
            return self._fitting[key]
        if not (variant(kind).fine_tunes and self._timed(kind)):
            return True
        return self.now + self._slowdown * costs.training(recipe, inputs) < self._trials_end

    @cached_property
    def _trials_end(self) -> float:
        return self.trial_deadline()

    @cached_property
    def _slowdown(self) -> float:
        """The time of the latest fine-tunings over their estimate, with others running beside them."""
        runs = [run for run in self.search.runs.index().completed if run.variant.fine_tunes][-LATEST_RUNS:]
        estimates = (self.costs.training(Recipe.from_keys(run.recipe), self.search.inputs) for run in runs)
        return median(run.seconds / estimate for run, estimate in zip(runs, estimates, strict=True))

    def _is_untried(self, recipe: Recipe) -> bool:
        encoder, own = recipe.to_keys().get("model.encoder"), self.search.runs.index(recipe.model.kind)
        return all(run.error or run.recipe.get("model.encoder") != encoder for run in own.trials)
