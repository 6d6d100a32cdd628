"""Share a time budget between the trials, their confirmation and the registration of the winner."""

import math
from dataclasses import dataclass, field
from statistics import median

from bertoxic.data.splits import Splits
from search.store.runs import Run
from search.store.search import Search

MOST_FOR_CONFIRMATION = 0.4
MOST_FOR_CLOSING = 0.4
# The upload, the report, and the start of the gate's processes.
CLOSING_OVERHEAD_SECONDS = 30
CHARACTERS_PER_TOKEN = 4.2
# What writing a model as ONNX and opening it again costs, in tokens that could be predicted instead.
EXPORT_IN_TOKENS = 10_000


@dataclass(frozen=True)
class Closing:
    """The work after the last run. The driver's CPU does it, however fast the trials' GPUs were."""

    flops: float = 30e9
    """The operations a second that the driver reaches in predicting."""
    size: int = 0
    """The most that a trial's model can have of `Detector.size`. It counts until a run has ended."""

    def seconds(self, search: Search) -> float:
        voters = max(1, search.space.settings.vote)
        # A vote of heads runs their encoder once.
        sizes = [
            run.outcome.size * (1 if run.is_head or run.voters else voters)
            for run in search.runs.values()
            if run.outcome
        ]
        size = max(sizes, default=self.size)
        return CLOSING_OVERHEAD_SECONDS + self.computing_seconds(search.inputs.splits, size)

    def computing_seconds(self, splits: Splits, size: int) -> float:
        # Dev is read in two precisions. The gate reads the holdout again, with the winner and the champion.
        texts = [post.text for post in 2 * splits.dev + 3 * splits.holdout]
        texts += splits.harmless_tuning + splits.harmless_report
        return 2 * size * (sum(map(len, texts)) / CHARACTERS_PER_TOKEN + EXPORT_IN_TOKENS) / self.flops

    def fits(self, search: Search) -> bool:
        """Whether its share of the time budget is enough."""
        return self.seconds(search) <= MOST_FOR_CLOSING * (search.space.settings.budget.seconds or math.inf)


@dataclass(frozen=True)
class Clock:
    search: Search
    started: float
    now: float
    slots: int
    """How many runs go on at once."""
    closing: Closing = field(default_factory=Closing)

    def deadline(self, run: Run) -> float:
        return self.trial_deadline() if run.kind == "trial" else self.training_deadline()

    def training_deadline(self) -> float:
        """When all training must end."""
        budget = self.search.space.settings.budget.seconds
        if budget is None:
            return math.inf
        return self.started + budget - min(self.closing.seconds(self.search), MOST_FOR_CLOSING * budget)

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
