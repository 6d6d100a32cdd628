"""Optuna's parameter importance: how far the best trials' values differ from those of all trials."""

import json
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.trial import FrozenTrial

from search.policy.study import as_optuna_trial, study_of
from search.space.distributions import show
from search.store.search import Search

MIN_TRIALS = 8
# Optuna asks for five best trials. With so few, a parameter without any effect can still come first.
WANTED_BEST, STEADY_BEST = 5, 10
BELOW_ANY_VALUE = -2.0


@dataclass(frozen=True)
class Importance:
    shares: dict[str, float]
    directions: dict[str, str]
    """Which way the best trials lean, against all trials."""
    best: int
    trials: int

    @property
    def is_rough(self) -> bool:
        return self.best < STEADY_BEST


def parameter_importance(search: Search) -> Importance | None:
    """None with too few trials, or when none stands out. PED-ANOVA handles conditional parameters."""
    trials = []
    for run in search.leaderboard():
        if run.state in {"complete", "pruned"} and (trial := as_optuna_trial(search.space, run)):
            # Optuna would drop pruned trials, and with them the evidence against bad values.
            # PED-ANOVA only asks which trials are the best, so they can stand as the worst.
            value = trial.value if run.outcome else BELOW_ANY_VALUE
            trials.append(
                optuna.create_trial(value=value, params=trial.params, distributions=trial.distributions)
            )
    values = sorted((trial.values[0] for trial in trials), reverse=True)
    if len(values) < MIN_TRIALS:
        return None
    wanted = max(len(values) // 10, min(WANTED_BEST, len(values) // 3))
    best = sum(value >= values[wanted - 1] and value > values[-1] for value in values)
    # A parameter that never varied would get a share from the estimator's prior alone.
    varied = [
        name
        for name in search.space.distributions()
        if len({trial.params[name] for trial in trials if name in trial.params}) > 1
    ]
    if best < 2 or len(varied) < 2:
        return None
    evaluator = PedAnovaImportanceEvaluator(target_quantile=(best - 0.5) / len(values))
    # It warns of a conditional parameter that few trials have, and leaves that one at 0.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        shares = get_param_importances(study_of(trials), evaluator=evaluator, params=varied)
    ranked = dict(sorted(shares.items(), key=lambda entry: (-entry[1], entry[0])))
    leaders = [trial for trial in trials if trial.values[0] >= values[best - 1]]
    return Importance(ranked, {name: _direction(name, leaders, trials) for name in ranked}, best, len(values))


def _direction(name: str, best: Sequence[FrozenTrial], trials: Sequence[FrozenTrial]) -> str:
    own, others = (
        [trial.params[name] for trial in group if name in trial.params] for group in (best, trials)
    )
    if not own:
        return "none of the best has it"
    distribution = next(trial.distributions[name] for trial in trials if name in trial.params)
    if not isinstance(distribution, CategoricalDistribution):
        # By ranks, which a log scale does not change.
        above = fmean(((mine > other) - (mine < other)) for mine in own for other in others)
        return f"{'higher' if above > 0 else 'lower'}, about {median(own):.3g}" if above else "no lean"
    counts, usual = Counter(own), Counter(others)
    excess = {value: count / len(own) - usual[value] / len(others) for value, count in counts.items()}
    value = max(excess, key=excess.__getitem__)
    if excess[value] <= 0:
        return "no lean"
    # A member of a subset is a switch, and any other option is JSON.
    return ("with" if value else "without") if isinstance(value, bool) else show(json.loads(value))
