"""Share a time budget between the trials, their confirmation and the registration of the winner."""

import math
from dataclasses import dataclass
from statistics import median

from search.store.runs import Run
from search.store.search import Search

MOST_FOR_CONFIRMATION = 0.4
MOST_FOR_CLOSING = 0.4
CLOSING_OVERHEAD_SECONDS = 30


@dataclass(frozen=True)
class Clock:
    search: Search
    started: float
    now: float
    slots: int
    """How many runs go on at once."""

    def deadline(self, run: Run) -> float:
        return self.trial_deadline() if run.kind == "trial" else self.training_deadline()

    def training_deadline(self) -> float:
        """When all training must end. Closing predicts dev and the holdout a few times over."""
        budget = self.search.space.settings.budget.seconds
        if budget is None:
            return math.inf
        splits = self.search.inputs.splits
        speeds = [run.outcome.record.posts_per_second for run in self.search.runs.values() if run.outcome]
        models = max(1, self.search.space.settings.vote)
        scoring = 4 * models * (len(splits.dev) + len(splits.holdout)) / min(speeds, default=math.inf)
        return self.started + budget - min(CLOSING_OVERHEAD_SECONDS + scoring, MOST_FOR_CLOSING * budget)

    def trial_deadline(self) -> float:
        """When the trials must end. Until one is done, having a winner counts for more than confirming it."""
        settings = self.search.space.settings
        # The baseline is retrained too, once there are more runs than finalists.
        retrained = settings.confirm.finalists + (len(self.search.runs) > settings.confirm.finalists)
        waves = math.ceil(retrained * settings.confirm.seeds / self.slots)
        most = MOST_FOR_CONFIRMATION * (settings.budget.seconds or 0)
        return self.training_deadline() - min(1.1 * waves * self.typical_run(), most)

    def fits_a_trial(self) -> bool:
        """Whether a trial that starts now would get at least half-way."""
        return self.now + self.typical_run() / 2 < self.trial_deadline()

    def typical_run(self) -> float:
        seconds = [run.seconds for run in self.search.runs.values() if run.is_whole]
        return median(seconds) if seconds else 0
