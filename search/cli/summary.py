"""The closing summary of a search."""

import shlex
import shutil
import sys
from pathlib import Path

from rich.table import Table

from search.cli.output import notice, print_json, printable, results, say
from search.policy.baseline import describe_gain
from search.report.results import SearchResult
from search.space.distributions import show
from search.store.connection import shown_uri
from search.store.runs import Run
from search.store.search import Search

LEADERBOARD_ROWS = 6


def show_result(search: Search, as_json: bool) -> None:
    result = SearchResult.of(search)
    for cause in search.failure_causes():
        notice(cause)
    if as_json:
        print_json(result.to_dict())
        return
    results.print(_leaderboard(search))
    winner = search.record.winner
    assert winner
    if result.front:
        _show_front(result, search.space.settings.registry_name)
    say(f"The winner is {winner.trial}. {winner.why}")
    if broken := search.runs[winner.weights].broken_bound:
        say(f"No model kept the bounds, and the winner is the closest: {broken}.")
    say(describe_gain(search))
    say(f"The registered weights ({winner.weights}) have dev F1 {result.winner.dev_f1:.4f}.")
    if result.holdout_interval:
        low, high = result.holdout_interval
        say(
            f"Expect F1 {result.holdout_f1:.3f} (95% interval {max(low, 0):.3f} to {min(high, 1):.3f}), "
            "its score on the held-out posts."
        )
    if result.false_alarms is not None:
        say(f"It marks {result.false_alarms:.1%} of the harmless posts that it was not tuned on.")
    say(result.reason)

    name = search.space.settings.registry_name
    uri = f"models:/{name}@champion" if result.promoted else result.model_uri
    model = result.model_uri if not result.promoted else name
    command = _command_prefix()
    say()
    say(f"Compare the runs:  {command} ui")
    say(f"Read the report:   {command} report {search.name}")
    if search.space.grid:
        say(f"Score all on test: {command} table {search.name}")
    option = "" if model == "bertoxic" else f" --model {model}"
    say(f'Use the model:     {command} predict{option} "What an idiot you are."')
    say(f"From Python:       mlflow.set_tracking_uri({shown_uri()!r})")
    say(f"                   mlflow.pyfunc.load_model({uri!r}).predict(['What an idiot you are.'])")


def describe(search: Search, run: Run) -> str:
    """The name or the drawn part of a run's recipe."""
    if run.kind != "trial":
        return run.change or ", ".join(run.voters)
    return search.space.name_of(run.recipe) or " ".join(
        f"{key.split('.')[1]}={show(run.recipe[key])}" for key in search.space.axes if key in run.recipe
    )


def _leaderboard(search: Search) -> Table:
    trials = search.leaderboard()
    table = Table("trial", "state", "dev F1", "false alarms", box=None, pad_edge=False, padding=(0, 1))
    table.add_column("recipe", overflow="fold")
    for column in table.columns[:3]:
        column.no_wrap = True
    table.columns[3].width = 6
    if len(trials) > LEADERBOARD_ROWS:
        table.caption, table.caption_justify = f"and {len(trials) - LEADERBOARD_ROWS} more", "left"
    for run in trials[:LEADERBOARD_ROWS]:
        table.add_row(
            run.id,
            _state(run),
            "" if run.dev_f1 is None else f"{run.dev_f1:.4f}",
            f"{run.outcome.record.false_alarms_tuning:.1%}" if run.outcome else "",
            printable(describe(search, run)),
        )
    return table


def _state(run: Run) -> str:
    """False alarms have a column of their own, and speed has none."""
    if run.broken_bound == "too slow":
        return run.broken_bound
    return "cut short" if run.outcome and not run.is_whole else run.state


def _show_front(result: SearchResult, name: str) -> None:
    table = Table("run", "dev F1", "false alarms", "posts/s", box=None, pad_edge=False, padding=(0, 1))
    table.add_column("run id", no_wrap=True, min_width=32)
    for point in result.front:
        figures = f"{point.dev_f1:.4f}", f"{point.false_alarms:.1%}", f"{point.posts_per_second:,.0f}"
        table.add_row(point.id, *figures, point.run_id)
    say("\nThe Pareto front, which no other model beats on all objectives:")
    results.print(table)
    say(f"To register one of them: {_command_prefix()} models register {name} RUN_ID\n")


def _command_prefix() -> str:
    """How this command was called: after `make demo`, `bertoxic` is not on the PATH."""
    program = sys.argv[0]
    if Path(program).stem != "bertoxic" or shutil.which("bertoxic") == str(Path(program).absolute()):
        return "bertoxic"
    return shlex.quote(program)
