"""How often pruning drops a trial that would have been a finalist, and how much training it saves.

    bertoxic search quick --name whole --set pruner=none
    python -m benchmarks.pruning [whole ...] [--orders 100]

The stored curves of a search without pruning are replayed through the real rule, in shuffled orders. The
sampler is left out: pruning would have changed what it proposed. With no name, such a search is run first.
"""

import argparse
import os
import tempfile
from random import Random
from statistics import fmean

from bertoxic.core.settings import data_dir
from search import run_search
from search.scheduling.pruning import PRUNERS, Pruning
from search.selection.finalists import pick_finalists
from search.store.runs import Run
from search.store.search import Search


def replay(whole: Search, trials: list[Run], pruner: str) -> Search:
    """The search as it would have ended, had it run these trials one after the other."""
    space = whole.space.with_overrides({"pruner": pruner}).content
    search = Search(whole.folder, whole.record.model_copy(update={"space": space}))
    pruning = Pruning(search)
    for trial in trials:
        run = search.runs[trial.id] = trial.model_copy(
            update={"state": "running", "outcome": None, "reports": []}
        )
        for report in trial.reports:
            run.reports.append(report)
            if pruning.should_prune(run):
                search.runs[trial.id] = run.model_copy(update={"state": "pruned"})
                break
        else:
            search.runs[trial.id] = trial
    return search


def measure(whole: Search, pruner: str, orders: int) -> tuple[float, float, float, float]:
    """The shares of finalists and of best trials that are lost, the F1 lost, and the steps saved."""
    finalists, trials = pick_finalists(whole), [run for run in whole.runs_for("trial") if run.outcome]
    rows = []
    for seed in range(orders):
        order = sorted(Random(seed).sample(trials, len(trials)), key=lambda run: not run.requested)
        ended = replay(whole, order, pruner)
        lost = [ended.runs[trial].state == "pruned" for trial in finalists]
        regret = whole.leaderboard()[0].objective.score - ended.leaderboard()[0].objective.score
        rows.append((fmean(lost), lost[0], regret, 1 - _steps(ended) / _steps(whole)))
    lost_finalists, lost_best, regret, saved = map(fmean, zip(*rows, strict=True))
    return lost_finalists, lost_best, regret, saved


def _steps(search: Search) -> int:
    parts = ({report.part: report.step for report in run.reports} for run in search.runs_for("trial"))
    return sum(sum(steps.values()) for steps in parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--orders", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        if not options.names:
            os.environ |= {"BERTOXIC_DATA_DIR": str(data_dir()), "BERTOXIC_HOME": home}
            for name in ("MLFLOW_TRACKING_URI", "BERTOXIC_STORAGE"):
                os.environ.pop(name, None)
            options.names = [run_search("quick", overrides={"pruner": "none", "confirm.seeds": 0}).name]
        searches = [Search.open(name) for name in options.names]
    print(f"{'':<20}{'finalists lost':>16}{'best lost':>12}{'dev F1 lost':>14}{'steps saved':>14}")
    for pruner in PRUNERS:
        rows = [measure(search, pruner, options.orders) for search in searches]
        finalists, best, regret, saved = map(fmean, zip(*rows, strict=True))
        print(f"{pruner:<20}{finalists:>16.1%}{best:>12.1%}{regret:>14.4f}{saved:>14.1%}", flush=True)


if __name__ == "__main__":
    main()
