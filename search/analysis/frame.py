"""A search's trials as a DataFrame."""

import pandas as pd

from search.store.runs import Run
from search.store.search import Search

_COLUMNS = ["id", "name", "state", "dev_f1", "progress", "broken_bound", "seconds", "error"]
_OF_COMPLETE = ["false_alarms_tuning", "false_alarms_low", "false_alarms_high", "posts_per_second"]


def load_trials(name: str, *, storage: str | None = None) -> pd.DataFrame:
    """A row for each trial of a search, best first, with its scores and a column for each recipe key.

    Args:
        name: The name of the search.
        storage: Where it is stored, if MLflow does not know.

    Example:
        search.load_trials("first").query("state == 'complete'").groupby("model.ensemble").dev_f1.max()
    """
    search = Search.open(name, storage)
    rows = [_row(search, run) for run in search.leaderboard()]
    keys = dict.fromkeys(key for run in search.leaderboard() for key in run.recipe)
    folds = ["folds_f1"] if search.space.base.data.folds else []
    return pd.DataFrame(rows, columns=[*_COLUMNS, *_OF_COMPLETE, *folds, *keys]).set_index("id")


def _row(search: Search, run: Run) -> dict[str, object]:
    reached = run.span_reports[-1].progress if run.span_reports else 0.0
    name, progress = search.space.name_of(run.recipe), 1.0 if run.completed else reached
    values = [run.id, name, run.state, search.dev_f1(run), progress, run.broken_bound, run.seconds, run.error]
    if run.outcome:
        record = run.outcome.record
        values += [record.false_alarms_tuning, *search.tuning_rate(run).interval, record.posts_per_second]
    return dict(zip(_COLUMNS + _OF_COMPLETE, values, strict=False)) | {"folds_f1": run.folds_f1} | run.recipe
