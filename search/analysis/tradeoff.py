"""What the winner gives up: the models that lead in F1, in false alarms and in speed, beside it."""

from collections import defaultdict
from collections.abc import Sequence

from search.analysis.standings import Standing
from search.policy.baseline import baseline_trial
from search.policy.front import values_of
from search.space.settings import ObjectiveName
from search.store.search import Search

LEADS: dict[ObjectiveName, str] = {
    "f1": "highest dev F1",
    "false_alarms": "fewest false alarms",
    "speed": "fastest",
}


def leaders(search: Search, models: Sequence[Standing]) -> list[tuple[Standing, list[str]]]:
    """Each once, with its roles. One that is clearly below both the baseline and the winner cannot lead."""
    whole, baseline = (
        [model for model in models if model.run.is_whole or model.is_winner],
        baseline_trial(search),
    )
    roles: dict[str, list[str]] = defaultdict(list)
    for model in whole:
        roles[model.run.id] += ["winner"] * model.is_winner + ["baseline"] * (model.run == baseline)
    # Otherwise the model that marks nothing would have the fewest false alarms, and be the fastest.
    floor = min((model.f1.low for model in whole if model.f1 and roles[model.run.id]), default=0)
    usable = [model for model in whole if (model.run.dev_f1 or 0) >= floor]
    for objective, role in LEADS.items() if usable else []:
        best = max(usable, key=lambda model: (values_of(model.run, [objective]), model.is_winner))
        roles[best.run.id].append(role)
    return [(model, roles[model.run.id]) for model in whole if roles[model.run.id]]
