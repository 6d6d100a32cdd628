"""`search`, `resume` and `train`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from search.cli import options
from search.cli.output.console import JsonFlag, notice, say

if TYPE_CHECKING:
    from search.store.search import Search


def search(
    space: options.SpaceArgument,
    name: options.NewName = None,
    trials: options.Trials = None,
    time_budget: options.Time = None,
    assignments: options.Assignments = None,
    start_from: options.StartFrom = None,
    address: options.Address = None,
    storage: options.StorageOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the plan, and estimate its cost here.")
    ] = False,
    check: options.Check = False,
    as_json: JsonFlag = False,
) -> None:
    """Search a space, confirm the winner, register it, and promote it if it passes the gate."""
    started = time.time()
    from bertoxic.recipe.config import parse_assignments
    from search.space.space import Space, with_budget

    overrides = with_budget(parse_assignments(assignments or []), trials, time_budget)
    # A mistake shows at once, not after Ray and torch have loaded.
    loaded = Space.load(space, overrides)
    # The plan may yet change the encoders, and then checks them.
    is_sure = not loaded.base.data.base_model and (
        "model.encoder" in overrides or not (loaded.conditions or loaded.families)
    )
    encoders = loaded.possible("model.encoder") if is_sure else []
    notice(f"Checking {space}, and loading its libraries and data.")

    from bertoxic.models.backbones.hub import check_encoder

    for encoder in encoders:
        check_encoder(encoder)
    if dry_run:
        from search.cli.output.dry_run import show_plan

        show_plan(space, overrides, as_json)
        return

    from search.store.connection import connect

    connect()  # So does a dead tracking server.

    from search.api import Launch, search_space
    from search.cli.output.progress import SearchProgress

    with SearchProgress() as progress:
        done = search_space(space, name, overrides, start_from, Launch(address, storage, progress), started)
    _finish(done, check, as_json)


def resume(
    name: options.SearchName,
    trials: options.Trials = None,
    time_budget: options.Time = None,
    address: options.Address = None,
    storage: options.StorageOption = None,
    check: options.Check = False,
    as_json: JsonFlag = False,
) -> None:
    """Go on with a search that was stopped, or extend one with --trials."""
    from search import api
    from search.cli.output.progress import SearchProgress

    with SearchProgress() as progress:
        done = api.resume(name, trials, time_budget, api.Launch(address, storage, progress))
    _finish(done, check, as_json)


def _finish(done: "Search", check: bool, as_json: bool) -> None:
    from search.cli.output.summary import show_result

    show_result(done, as_json)
    if check and not (done.record.verdict and done.record.verdict.promoted):
        raise typer.Exit(options.NOT_PROMOTED)


def train(
    recipe_file: Annotated[
        Path, typer.Argument(metavar="RECIPE", help="A recipe, such as a run's recipe.yaml.")
    ],
    output: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the detector.")],
    assignments: options.Assignments = None,
) -> None:
    """Train one recipe, without Ray or MLflow."""
    import shlex

    import bertoxic
    from bertoxic.metrics.record import Report
    from bertoxic.recipe.config import parse_assignments

    recipe = bertoxic.Recipe.load(recipe_file, parse_assignments(assignments or []))

    from bertoxic.detector import check_unused
    from search.registry.serving.loading import load_detector

    def show(report: Report) -> None:
        f1 = f", dev F1 {report.dev.f1:.4f}" if report.dev else ""
        notice(f"{report.part} {report.progress:4.0%}: step {report.step}, loss {report.loss:.4f}{f1}")

    check_unused(output)
    teacher = load_detector(recipe.data.teacher) if recipe.data.teacher else None
    base = load_detector(recipe.data.base_model) if recipe.data.base_model else None
    what = recipe.to_keys().get("model.encoder", f"a model of the kind {recipe.model.kind}")
    notice(f"Training from {recipe.data.base_model}." if base else f"Training {what}.")
    detector = bertoxic.train(recipe, on_report=show, teacher=teacher, base_model=base)
    detector.save(output)
    if folds := detector.record.folds:
        say(f"Cross-validated F1 {folds.f1:.4f}, on {folds.posts:,} training posts.")
    say(f"Dev F1 {detector.record.dev.f1:.4f}, with the decoder {detector.decoder}.")
    say(f'Use it:  bertoxic predict --model {shlex.quote(str(output))} "What an idiot you are."')
