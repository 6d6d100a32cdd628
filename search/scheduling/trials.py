"""The trials of a search: which starts next, and which stops early."""

from functools import partial
from itertools import takewhile

from bertoxic.metrics.record import FOLDS
from bertoxic.recipe.schema import Recipe
from search.analysis.effects import Effect, harmful_settings
from search.scheduling.families import next_families, shortened
from search.scheduling.next_runs import new_run
from search.scheduling.sampling import Sampling
from search.scheduling.time_budget import TimeBudget
from search.selection.voting import MOST_FINE_TUNINGS_OF_AN_ENCODER
from search.store.runs import Run
from search.store.search import Search

# This many failures without one success point to the set-up, not to the recipes.
HOPELESS_FAILURES = 8
# With folds, a trial goes on to train on all the posts only if it is among this many best of its family.
CONTENDERS = 3
# A shortened trial keeps its worker to the end, so it waits until the cheap families have had these.
TRIALS_BEFORE_SHORTENING = 20
# One more trial changes the effects little in a long search, so a fit serves for this share of them.
STALE_SHARE, MAX_STALE = 0.04, 20


class TrialScheduler:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._samplings = {family: Sampling(search, family) for family in search.space.each_family}
        self._harmful: list[Effect] = []
        self._stale_at = 0

    def next_trial(self, search: Search, budget: TimeBudget) -> Run | None:
        index = search.runs.index()
        for sampling in self._samplings.values():
            sampling.study.follow()
        count, is_hopeless = len(index.trials), index.states["failed"] >= HOPELESS_FAILURES
        if count >= search.space.settings.budget.trials or (is_hopeless and not index.states["complete"]):
            return None
        if count >= self._stale_at:
            self._harmful = harmful_settings(search)
            self._stale_at = count + min(MAX_STALE, int(STALE_SHARE * count))
        # However short the time, a search goes on until it has a model.
        must_start = not index.best and not index.states["running"]
        trials = (self._propose(family, budget, must_start) for family in next_families(search, budget))
        return next(filter(None, trials), None)

    def _propose(self, family: str, budget: TimeBudget, must_start: bool) -> Run | None:
        def in_time(recipe: Recipe) -> Recipe | None:
            """The recipe if it fits, or else the longest of its shorter forms that does."""
            if must_start or fits(recipe):
                return recipe
            if len(index.trials) < min(TRIALS_BEFORE_SHORTENING, search.space.settings.budget.trials // 2):
                return None
            forms = shortened(search.space, family, recipe, len(search.runs.index(family).trials))
            return [None, *takewhile(fits, forms)][-1]

        def is_promising(recipe: Recipe) -> bool:
            return not any(effect.applies_to(recipe, family) for effect in self._harmful)

        search, index, fits = self._search, self._search.runs.index(), partial(budget.fits, family=family)
        proposal = self._samplings[family].propose(lambda recipe: bool(in_time(recipe)), is_promising)
        if not proposal or not (recipe := in_time(proposal.recipe)):
            return None
        return new_run(
            f"trial-{len(index.trials) + 1:03}",
            "trial",
            recipe,
            budget,
            family=family,
            requested=proposal.requested,
            change=None if recipe is proposal.recipe else f"max_tokens={recipe.train.max_tokens}",
            estimated_seconds=budget.estimate_for(recipe, family),
        )

    def should_prune(self, run: Run) -> bool:
        """Judges the latest report of a run that has not ended."""
        search, latest = self._search, run.reports[-1]
        if run.purpose != "trial" or not latest.dev or not (search.pruner or search.space.settings.prunes):
            return False
        is_behind = self._samplings[run.family if search.space.families else ""].study.should_prune(run)
        states = search.runs.index().states
        # The trials that set the bar may have failed since, and then this one is the only hope.
        if run.requested or latest.progress >= 1 or states["complete"] + states["running"] < 2:
            return False
        if search.pruner:
            return is_behind
        settings, encoder = search.space.settings, run.recipe.get("model.encoder")
        leaders = search.runs.index(run.family).leaders
        rivals = [other for other in leaders if other.recipe.get("model.encoder") == encoder]
        if settings.vote and run.variant.fine_tunes and len(rivals) < MOST_FINE_TUNINGS_OF_AN_ENCODER:
            return False  # The vote has a place for it, even if it is the weaker one.
        has_all_folds = latest.part == FOLDS and latest.step == search.space.base.data.folds
        if is_behind or not has_all_folds or settings.keep == "all":
            return is_behind
        ahead = sum(other.objective >= run.objective for other in rivals)
        return ahead >= max(CONTENDERS, settings.keep, settings.confirm.finalists)
