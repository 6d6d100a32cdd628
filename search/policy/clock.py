"""Share a time budget between the trials, their retraining and the registration of the winner."""

import math
from dataclasses import dataclass, field
from statistics import median

from bertoxic.recipe.schema import Recipe
from search.policy.answers import can_be_paired
from search.policy.baseline import baseline_trial
from search.policy.costs import Costs
from search.policy.techniques import varied_techniques
from search.store.runs import Run
from search.store.search import Search

# Shares of the budget.
MOST_FOR_CONFIRMATION, MOST_FOR_MEASURING, MOST_FOR_CLOSING = 0.3, 0.2, 0.4
LATEST_RUNS = 20


@dataclass(frozen=True)
class Clock:
    search: Search
    started: float
    now: float
    slots: int
    """How many runs go on at once."""
    costs: Costs = field(default_factory=Costs)

    @property
    def budget(self) -> float:
        return self.search.space.settings.budget.seconds or math.inf

    def deadline(self, run: Run) -> float:
        """The first trial has none, as what a clock leaves of a model is no use. Nor has a vote."""
        trials = self.search.of_kind("trial")
        first = next((each for each in trials if each.is_whole or each.state == "running"), run)
        if run.kind == "vote" or (first.id == run.id and not any(each.is_whole for each in trials)):
            return math.inf
        return self.trial_deadline() if run.kind == "trial" else self.training_deadline()

    def closing_seconds(self) -> float:
        runs = [run for run in self.search.runs.values() if run.state != "failed"]
        sizes = {
            (run.recipe["model.kind"], run.recipe.get("model.encoder")): run for run in runs if not run.voters
        }
        voters = max(1, self.search.space.settings.vote)
        # A vote of heads runs their encoder once.
        size = sum(
            self.costs.size(Recipe.from_keys(run.recipe)) * (1 if run.variant.shares_encoder else voters)
            for run in sizes.values()
        )
        return self.costs.closing(self.search.inputs.splits, size)

    def training_deadline(self) -> float:
        """When all training must end."""
        if self.budget == math.inf:
            return math.inf
        return self.started + self.budget - min(self.closing_seconds(), MOST_FOR_CLOSING * self.budget)

    def trial_deadline(self) -> float:
        """When the trials must end. Until one is done, having a winner counts for more than confirming it."""
        search, confirm = self.search, self.search.space.settings.confirm
        whole = [run for run in search.of_kind("trial") if run.is_whole]
        if self.budget == math.inf or not whole:
            return self.training_deadline()
        leader = max(whole, key=lambda run: run.objective)
        confirming = 1.1 * math.ceil(confirm.finalists * confirm.seeds / self.slots) * leader.seconds
        measuring, baseline = 0.0, baseline_trial(search)
        if baseline and len(whole) > confirm.finalists:
            pairs = len(varied_techniques(search.space)) if can_be_paired(search) else 0
            measuring = 1.1 * math.ceil((confirm.seeds + pairs) / self.slots) * baseline.seconds
        return (
            self.training_deadline()
            - min(confirming, MOST_FOR_CONFIRMATION * self.budget)
            - min(measuring, MOST_FOR_MEASURING * self.budget)
        )

    def seconds_for(self, recipe: Recipe) -> float:
        """What the trials of its kind have taken. Until one has ended, an estimate."""
        kind, inputs = recipe.model.kind, self.search.inputs
        own = [run for run in self.search.of_kind("trial") if run.recipe["model.kind"] == kind]
        timed = [run.seconds for run in own if run.is_whole][-LATEST_RUNS:]
        training = self.costs.training(recipe, inputs) if len(timed) <= self.slots else 0
        if not timed:
            return training + self.costs.encoding(recipe, inputs) / self.slots
        # The first of them may have waited for an encoder.
        waited = own[0].variant.shares_encoder and training
        return min(*timed, training) if waited else median(timed)

    def fits(self, seconds: float) -> bool:
        """Whether a trial of this length that starts now would finish."""
        return self.now + seconds < self.trial_deadline()
