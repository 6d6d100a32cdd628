"""Share a time budget between the trials, their retrainings and the registration of the winner."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median

from bertoxic.recipe.schema import Recipe
from bertoxic.recipe.variants import variant
from search.analysis.gain import baseline_trial
from search.scheduling.costs import Costs
from search.selection.voting import MOST_FINE_TUNINGS_OF_AN_ENCODER, has_vote_place
from search.store.runs import Run
from search.store.search import Search

# The largest shares of the budget.
CONFIRMATION_SHARE, MEASURING_SHARE, REFIT_SHARE, FINALIZATION_SHARE = 0.3, 0.2, 0.35, 0.4
LATEST_RUNS = 20
# A run that meets its deadline still scores and stores its model.
SLACK = 1.25


@dataclass(frozen=True)
class TimeBudget:
    """As it stands at one moment."""

    search: Search
    started: float
    now: float
    slots: int
    """How many runs go on at once."""
    costs: Costs = field(default_factory=Costs)
    has_room: Callable[[str], bool] = lambda family: True
    """Whether a worker is free for this family."""

    @property
    def seconds(self) -> float:
        return self.search.space.settings.budget.seconds or math.inf

    @property
    def is_kept_for_refit(self) -> bool:
        """More posts gain more than fresh seeds do, or a first trial of a slow family."""
        return self.seconds < math.inf and bool(self.search.inputs.splits.surplus)

    def deadline(self, run: Run) -> float:
        """The first trial has none, as a model that was cut short is no use. Nor has a vote."""
        index = self.search.runs.index()
        first = None if index.completed else next((each for each in index.trials if not each.ended), run)
        if run.purpose == "vote" or (first and first.id == run.id):
            return math.inf
        if run.purpose != "trial":
            return self.training_deadline
        return self._deadline_of(run.family, self.search.runs.index(run.family).places[run.id])

    def fits(self, recipe: Recipe, family: str) -> bool:
        """Whether a trial that starts now would finish, and leave time to register a model of its size."""
        if self.seconds == math.inf:
            return True
        family = family or recipe.model.kind
        seconds, splits = self.seconds_for(recipe, family), self.search.inputs.splits
        space, place = self.search.space, len(self.search.runs.index(family).trials)
        is_first = space.families and not self._has_completed(recipe, family)
        if is_first or has_vote_place(space, family, place):
            seconds += self.costs.finalization(splits, [recipe]) - self.costs.finalization(splits, [])
        return self.now + seconds < self._deadline_of(family, place)

    def seconds_for(self, recipe: Recipe, family: str) -> float:
        """The estimate, scaled by how long the family's latest trials really took."""
        timed = [run for run in self._latest(family) if run.estimated_seconds]
        pace = median(run.seconds / run.estimated_seconds for run in timed) if timed else 1
        seconds = pace * self.costs.training(recipe, self.search.inputs)
        if not self._has_completed(recipe, family):
            seconds += self.costs.encoding(recipe, self.search.inputs) / self.slots
        return seconds

    def estimate_for(self, recipe: Recipe, family: str) -> float:
        """What to hold a new trial's time against. 0 if it will mostly wait for its frozen encoder."""
        if variant(recipe.model.kind).shares_encoder and not self._has_completed(
            recipe, family or recipe.model.kind
        ):
            return 0
        return self.costs.training(recipe, self.search.inputs)

    def seconds_to_repeat(self, run: Run) -> float:
        if run.voters:
            return sum(self.seconds_to_repeat(self.search.runs[voter]) for voter in run.voters)
        if run.estimated_seconds or not run.variant.shares_encoder:
            return run.seconds
        return min(run.seconds, self.seconds_for(Recipe.from_keys(run.recipe), run.family))

    def seconds_to_refit(self, run: Run, posts: int) -> float:
        """With so many surplus posts, and with room for an error, as a refit that is cut short is lost."""
        recipe, inputs = Recipe.from_keys(run.recipe), self.search.inputs
        larger = recipe.replace({"train.surplus_posts": posts})
        encoding = self.costs.encoding(larger, inputs) - self.costs.encoding(recipe, inputs)
        return SLACK * (self.seconds_for(larger, run.family) + encoding)

    @cached_property
    def training_deadline(self) -> float:
        """When all training must end."""
        if self.seconds == math.inf:
            return math.inf
        finalization = self.costs.finalization(self.search.inputs.splits, self._largest_vote())
        return self.started + self.seconds - min(finalization, FINALIZATION_SHARE * self.seconds)

    @cached_property
    def trial_deadline(self) -> float:
        """When the trials must end. Until one is done, having a winner counts for more than confirming it."""
        search, confirm = self.search, self.search.space.settings.confirm
        # Listed recipes were asked for, and retrainings get only what they leave.
        if self.seconds == math.inf or not search.runs.index().best or search.space.grid:
            return self.training_deadline
        # The last trial to end may bring any family to the top.
        leaders = filter(None, (search.runs.index(family).best for family in search.space.each_family))
        if self.is_kept_for_refit:
            surplus = len(search.inputs.splits.surplus)
            slowest = max(self.seconds_to_refit(run, surplus) for run in leaders)
            return self.training_deadline - min(slowest, REFIT_SHARE * self.seconds)
        kept = max(
            self._reserve(run, confirm.finalists * confirm.seeds, CONFIRMATION_SHARE) for run in leaders
        )
        if len(search.runs.index().completed) > confirm.finalists and (baseline := baseline_trial(search)):
            kept += self._reserve(baseline, confirm.seeds, MEASURING_SHARE)
        return self.training_deadline - kept

    def _reserve(self, run: Run, repeats: int, share: float) -> float:
        """For retraining this run. Nothing, if not even one retraining would fit in that share."""
        once, most = SLACK * self.seconds_to_repeat(run), share * self.seconds
        return min(math.ceil(repeats / self.slots) * once, most) if once <= most else 0

    def _deadline_of(self, family: str, place: int) -> float:
        """A new family or a new member of the vote is worth more than retraining what is there."""
        space = self.search.space
        is_new = space.families and (not self._latest(family) or has_vote_place(space, family, place))
        return self.training_deadline if is_new and not self.is_kept_for_refit else self.trial_deadline

    def _latest(self, family: str) -> list[Run]:
        return self.search.runs.index(family).completed[-LATEST_RUNS:]

    def _has_completed(self, recipe: Recipe, family: str) -> bool:
        """Whether a trial with its encoder has."""
        runs = self.search.runs.index(family).leaders + self._latest(family)
        return any(
            run.recipe.get("model.encoder", recipe.model.encoder) == recipe.model.encoder for run in runs
        )

    def _largest_vote(self) -> list[Recipe]:
        """The most encoders that the winner may have to run. Heads on one encoder share its pass."""
        by_backbone: dict[tuple, dict[str, Run]] = defaultdict(dict)
        for index in map(self.search.runs.index, self.search.space.each_family):
            for run in index.leaders + index.trials[-LATEST_RUNS:]:
                if run.variant.has_encoder and not run.error:
                    by_backbone[run.family, run.recipe["model.encoder"]][run.id] = run
        members, most = [], min(self.search.space.settings.vote or 1, MOST_FINE_TUNINGS_OF_AN_ENCODER)
        for own in by_backbone.values():
            runs = sorted(own.values(), key=lambda run: run.recipe.get("model.ensemble") != "late_fusion")
            members += runs[: 1 if runs[0].variant.shares_encoder else most]
        return [Recipe.from_keys(run.recipe) for run in members]
