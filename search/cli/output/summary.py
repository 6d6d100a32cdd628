"""The summary of a finished search, on one screen. The report has the rest."""

import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from rich.table import Table

from search.analysis.effect_table import effect_table
from search.analysis.standings import ranked_runs, repeated_recipes
from search.analysis.terms import SWITCHES
from search.cli.output.console import notice, print_json, printable, results, say, say_table
from search.registry.names import RESTART_SERVERS
from search.report import wording
from search.report.results import FrontPoint, SearchResult
from search.report.shipping import advise
from search.report.wording import SIGNED
from search.space.distributions import show
from search.store.runs import Run
from search.store.search import Search, Verdict, Winner

# A terminal's 24 lines, less one for the prompt.
SCREEN_LINES = 23


def show_result(search: Search, as_json: bool) -> None:
    result, winner, verdict = SearchResult.of(search), search.record.winner, search.record.verdict
    assert winner and verdict
    for cause in search.failure_causes():
        notice(cause)
    if verdict.promoted and verdict.version > 1:
        notice(RESTART_SERVERS)
    if as_json:
        print_json(result.to_dict())
        return
    with results.capture() as rest:
        _show_front(result.front)
        _show_effects(search)
        _show_winner(search, winner, verdict)
    # The leaderboard has the lines that are left, besides its header and a blank one.
    _show_leaderboard(search, max(0, SCREEN_LINES - rest.get().count("\n") - 2))
    results.file.write(rest.get())


def _show_winner(search: Search, winner: Winner, verdict: Verdict) -> None:
    advice = advise(search, verdict)
    results.print(printable(wording.describe_winner(search, winner)))
    figures = Table.grid(padding=(0, 1))
    for figure in wording.winner_figures(search):
        figures.add_row(f" {figure.label}", figure.value, printable(figure.detail))
    results.print(figures)
    outcome = (
        [advice.change, advice.headline]
        if verdict.promoted
        else [verdict.reason, advice.change, advice.headline]
    )
    results.print(printable(" ".join(filter(None, outcome))))

    hint = wording.hint_for_effects(search) if _measures_effects(search) else None
    if hint := hint or wording.hint_for_time(search):
        _suggest(hint.text, hint.command)
    if advice.has_champion:
        name = search.space.settings.registry_name
        model = "" if name == "bertoxic" else f" --model {name}"
        _suggest(
            "Try it:" if advice.ships_winner else "Try the champion:",
            f'predict{model} "What an idiot you are."',
        )
    if search.space.grid:
        _suggest("Score all on test:", f"table {search.name}")
    _suggest("Read more:", f"report {search.name}")


def _suggest(text: str, arguments: str) -> None:
    """A command that does not fit beside its text gets a line of its own."""
    command = f"{_program()} {arguments}"
    fits = len(f"{text} {command}") <= results.width
    say(f"{text} {command}" if fits else f"{text}\n  {command}")


def describe(search: Search, run: Run) -> str:
    """The name or the drawn part of a run's recipe, without the techniques that are off."""
    if run.purpose != "trial":
        return run.change or ", ".join(run.voters)
    off = {key for key, (_, value) in SWITCHES.items() if run.recipe.get(key) == value}
    drawn = ["model.kind"] if search.space.families else []
    # The techniques come first, as a line may have no room for the rest.
    axes = sorted(search.space.family_of(run.recipe).axes, key=lambda key: key not in SWITCHES)
    drawn += [key for key in axes if key not in drawn]
    keys = [key for key in drawn if run.recipe.get(key) is not None and key not in off]
    keys = [key for key in keys if key != "train.seed"] or keys
    settings = [f"{key.split('.')[1]}={show(run.recipe[key])}" for key in keys]
    return search.space.name_of(run.recipe) or " ".join(filter(None, [*settings, run.change]))


def _show_leaderboard(search: Search, most: int) -> None:
    runs, seeds = ranked_runs(search), repeated_recipes(search)
    score = "balanced F1" if search.is_balanced else "folds F1" if search.space.base.data.folds else "dev F1"
    trials, heading = f"{len(search.runs_for('trial')):,} trials", f"mean {score}" if seeds else score
    rows = []
    # Listed recipes were asked for by name, so each has a row, with its mean over its seeds.
    for run in runs if search.space.grid else runs[:most]:
        own = seeds.get(run.id, [run])
        f1s = [search.dev_f1(each) if score == "dev F1" else each.selection_f1 for each in own]
        state = run.broken_bound or ("cut short" if run.was_cut_short else run.state)
        recipe = describe(search, search.runs[str(run.of)] if run.purpose == "confirmation" else run)
        f1 = f"{fmean(f1 or 0 for f1 in f1s):.3f}" if run.dev else ""
        rows.append(
            {trials: run.id, heading: f1, "recipe": recipe if state == "complete" else f"({state}) {recipe}"}
        )
    _show_table(rows, "recipe")


def _measures_effects(search: Search) -> bool:
    """Whether that is what it is for, more than finding a winner."""
    settings = search.space.settings
    return bool(search.space.grid or settings.ablate or settings.sampler == "balanced")


def _show_effects(search: Search) -> None:
    effects = effect_table(search).shown
    if not _measures_effects(search):
        if effects and not any(effect.is_clear for effect in effects):
            say("What helped: no setting shows a clear effect. The report has the intervals.\n")
        effects = [effect for effect in effects if effect.is_clear]
    rows = []
    for effect in effects:
        found = effect.estimate
        f1, ends = (format(found.mean, SIGNED), found.ends(SIGNED)) if found else ("", "")
        label = f"{effect.label} (with {', '.join(effect.includes)})" if effect.includes else effect.label
        rows.append({"what helped": label, "F1": f1, "95% interval": ends, "": effect.conclusion})
    _show_table(rows, "what helped")


def _show_front(front: Sequence[FrontPoint]) -> None:
    header, rows = ["Pareto front", "dev F1", "alarms", "posts/s", "run id, for `models register`"], []
    for point in front:
        figures = f"{point.dev_f1:.3f}", f"{point.false_alarms:.1%}", f"{point.posts_per_second:,.0f}"
        rows.append(dict(zip(header, [point.id, *figures, point.run_id or ""], strict=True)))
    _show_table(rows, "Pareto front")


def _show_table(rows: Sequence[dict[str, str]], shortened: str) -> None:
    if rows:
        say_table(rows, shortened)
        say()


def _program() -> str:
    """How this command was called: after `make demo`, `bertoxic` is not on the PATH."""
    program = sys.argv[0]
    if Path(program).stem != "bertoxic" or shutil.which("bertoxic") == str(Path(program).absolute()):
        return "bertoxic"
    return shlex.quote(program)
