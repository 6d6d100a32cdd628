"""The closing summary of a search."""

import shlex
import shutil
import sys
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import Path
from statistics import fmean

from rich.table import Table

from search.analysis import figures
from search.analysis.answers import SIGNED, Answers, label
from search.analysis.gain import describe_gain
from search.analysis.results import SearchResult
from search.analysis.standings import ranked_runs, repeated_recipes
from search.analysis.techniques import SWITCHES
from search.cli.output.console import notice, print_json, printable, results, say
from search.registry.names import RESTART_SERVERS
from search.report.shipping import advise
from search.space.distributions import show
from search.store.connection import shown_uri
from search.store.runs import Run
from search.store.search import Search, Winner

LEADERBOARD_ROWS = 6


def show_result(search: Search, as_json: bool) -> None:
    result = SearchResult.of(search)
    for cause in search.failure_causes():
        notice(cause)
    winner, verdict = search.record.winner, search.record.verdict
    if verdict and verdict.promoted and verdict.version > 1:
        notice(RESTART_SERVERS)
    if as_json:
        print_json(result.to_dict())
        return
    assert winner and verdict
    _show_leaderboard(search)
    if result.front:
        _show_front(search, result)
    if left_out := figures.describe_left_out(search):
        say(left_out)
    _show_effects(Answers(search))
    say("\n" + "\n".join(filter(None, _about_winner(search, winner))))
    advice = advise(search, verdict)
    say(
        " ".join(filter(None, [result.reason, advice.change, "" if advice.ships_winner else advice.headline]))
    )

    command = _command_prefix()
    say()
    say(f"Compare the runs:  {command} ui")
    say(f"Read the report:   {command} report {search.name}")
    if search.space.grid:
        say(f"Score all on test: {command} table {search.name}")
    if advice.name:
        use = "Use the model:    " if advice.ships_winner else "Use the champion: "
        option = "" if advice.name == "bertoxic" else f" --model {advice.name}"
        say(f"Try it in a page:  {command} try{option}")
        say(f'{use} {command} predict{option} "What an idiot you are."')
        say(f"From Python:       mlflow.set_tracking_uri({shown_uri()!r})")
        say(
            f"                   mlflow.pyfunc.load_model({advice.uri!r}).predict(['What an idiot you are.'])"
        )


def _about_winner(search: Search, winner: Winner) -> list[str]:
    broken, speed = search.runs[winner.weights].broken_bound, winner.posts_per_second
    return [
        f"{figures.describe_winner(search, winner)} {winner.why}",
        f"No model kept the bounds, and the winner is the closest: {broken}." if broken else "",
        describe_gain(search),
        figures.describe_expectation(search, winner),
        figures.describe_caught(winner),
        figures.describe_false_alarms(search, winner),
        f"As it is served, it reads {speed:,.0f} posts a second." if speed else "",
    ]


def describe(search: Search, run: Run) -> str:
    """The name or the drawn part of a run's recipe, without the techniques that are off."""
    if run.purpose != "trial":
        return run.change or ", ".join(run.voters)
    off = {key for key, (_, value) in SWITCHES.items() if run.recipe.get(key) == value}
    drawn = (
        dict.fromkeys(["model.kind"] * bool(search.space.families)) | search.space.family_of(run.recipe).axes
    )
    keys = [key for key in drawn if run.recipe.get(key) is not None and key not in off]
    keys = [key for key in keys if key != "train.seed"] or keys
    return search.space.name_of(run.recipe) or " ".join(
        f"{key.split('.')[1]}={show(run.recipe[key])}" for key in keys
    )


def _show_leaderboard(search: Search) -> None:
    trials = ranked_runs(search)
    scores: dict[str, Callable[[Run], float | None]] = {}
    if search.is_balanced:
        scores["balanced F1"] = attrgetter("selection_f1")
    elif search.space.base.data.folds:
        scores["folds F1"] = attrgetter("folds_f1")
    scores["dev F1"] = search.dev_f1
    if seeds := repeated_recipes(search):
        # A listed recipe's row gives its means.
        scores = {f"mean {name}": partial(_mean, score, seeds) for name, score in scores.items()}
    table = Table("run", "state", *scores, "false alarms", box=None, pad_edge=False, padding=(0, 1))
    table.add_column("recipe", overflow="fold")
    for column in table.columns[:-2]:
        column.no_wrap = True
    table.columns[-2].width = 6
    if len(trials) > LEADERBOARD_ROWS:
        table.caption, table.caption_justify = f"and {len(trials) - LEADERBOARD_ROWS} more", "left"
    for place, run in enumerate(trials[:LEADERBOARD_ROWS]):
        table.add_row(
            run.id,
            _state(run) if place else "winner",
            *("" if (f1 := score(run)) is None else f"{f1:.4f}" for score in scores.values()),
            f"{run.outcome.record.false_alarms_tuning:.1%}" if run.outcome else "",
            printable(describe(search, search.runs[str(run.of)] if run.purpose == "confirmation" else run)),
        )
    results.print(table)
    if search.is_balanced:
        say(figures.BALANCED)
    say(figures.describe_tuning_posts(search, trials[:LEADERBOARD_ROWS]))


def _mean(score: Callable[[Run], float | None], seeds: dict[str, list[Run]], run: Run) -> float | None:
    return fmean(score(each) or 0 for each in seeds[run.id]) if run.id in seeds else score(run)


def _show_effects(answers: Answers) -> None:
    table = Table("what helped", "F1", "95% interval", "", box=None, pad_edge=False, padding=(0, 1))
    for column in table.columns[1:]:
        column.no_wrap = True
    for effect in answers.shown:
        found = effect.estimate
        cells = (format(found.mean, SIGNED), found.ends(SIGNED)) if found else ("", "")
        table.add_row(printable(label(effect)), *cells, effect.conclusion)
    if table.rows:
        say()
        results.print(table)
        say(" ".join(answers.notes()))


def _state(run: Run) -> str:
    """False alarms have a column of their own, and speed has none."""
    if run.broken_bound == "too slow":
        return run.broken_bound
    return "cut short" if run.was_cut_short else run.state


def _show_front(search: Search, result: SearchResult) -> None:
    table = Table("run", "dev F1", "false alarms", "worker posts/s", box=None, pad_edge=False, padding=(0, 1))
    table.add_column("run id", no_wrap=True, min_width=32)
    for point in result.front:
        cells = f"{point.dev_f1:.4f}", f"{point.false_alarms:.1%}", f"{point.posts_per_second:,.0f}"
        table.add_row(point.id, *cells, point.run_id)
    say("\nThe Pareto front, which no other model beats on all objectives:")
    results.print(table)
    say(figures.describe_tuning_posts(search, [search.runs[point.id] for point in result.front]))
    name = search.space.settings.registry_name
    say(f"To register one of them: {_command_prefix()} models register {name} RUN_ID")


def _command_prefix() -> str:
    """How this command was called: after `make demo`, `bertoxic` is not on the PATH."""
    program = sys.argv[0]
    if Path(program).stem != "bertoxic" or shutil.which("bertoxic") == str(Path(program).absolute()):
        return "bertoxic"
    return shlex.quote(program)
