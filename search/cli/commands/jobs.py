"""`submit`, `status`, `logs` and `stop`."""

import os
import shlex
import time
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal

from bertoxic.core.errors import BertoxicError
from search.cli import options
from search.cli.output.console import JsonFlag, notice, print_json, say, say_table
from search.common.names import default_name

if TYPE_CHECKING:
    from search.execution.cluster.jobs import Jobs


# What `submit` looks for in a job's log.
STARTED = "The job has passed its checks."
ERROR_PREFIX = "Error: "

JobsAddress = Annotated[
    str | None,
    typer.Option(
        "--address", help="The cluster's Jobs API. Default: RAY_API_SERVER_ADDRESS, or http://127.0.0.1:8265."
    ),
]


def submit(
    space: Annotated[str | None, typer.Argument(metavar="[SPACE]", help=options.SPACE_HELP)] = None,
    resume: Annotated[
        str | None, typer.Option(metavar="NAME", help="Go on with this search, in place of a SPACE.")
    ] = None,
    name: options.NewName = None,
    trials: options.Trials = None,
    time_budget: options.Time = None,
    assignments: options.Assignments = None,
    start_from: options.StartFrom = None,
    address: JobsAddress = None,
    storage: options.StorageOption = None,
    variables: Annotated[
        list[str] | None,
        typer.Option(
            "--env",
            metavar="NAME",
            help="Give the job this shell's variable. Whoever has the cluster's token can read it.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Send a search to a Ray cluster, as a job that outlives this terminal."""
    if (space is None) == (resume is None):
        raise BertoxicError("Give either a SPACE to search, or --resume NAME.")
    if resume is not None and (name or assignments or start_from):
        raise BertoxicError(
            "A search that is resumed keeps its name and space. Leave out --name, --set and --from."
        )
    if storage and "://" not in storage and not storage.startswith(("/", "~")):
        raise BertoxicError(
            f"--storage names a folder of the cluster, so give all of its path, not '{storage}'."
        )
    if unset := [variable for variable in variables or [] if variable not in os.environ]:
        raise BertoxicError(f"--env names a variable of this shell. Export {unset[0].partition('=')[0]}.")

    from bertoxic.recipe.config import parse_assignments
    from search.space.settings import SearchSettings
    from search.space.space import Space, with_budget
    from search.store.storage import Storage
    from search.store.tags import check_search_name

    Storage.root(storage)  # Refuses a login, which the job would carry to the cluster.
    overrides = with_budget(parse_assignments(assignments or []), trials, time_budget)
    # A mistake shows at once, not after Ray and torch have loaded.
    SearchSettings.from_keys(overrides) if space is None else Space.load(space, overrides)
    for given in (name, resume, start_from):
        if given is not None:
            check_search_name(given)

    from search.execution.cluster.jobs import Jobs

    jobs = Jobs(address)

    from search.execution.cluster.orders import Order, Resume, Start, shared_addresses
    from search.planning.plan import make_plan

    task: Start | Resume = Resume(trials=trials, time_budget=time_budget)
    if space is not None:
        plan = make_plan(space, overrides, on_cluster=True)
        for line in plan.notices():
            notice(line)
        task = Start(
            space=plan.space.content, inputs=plan.data.with_teacher_labels(), earlier_name=start_from
        )
    name = resume or name or default_name(str(space))
    order = Order(name=name, task=task, storage=storage, defaults=shared_addresses())
    job_id = jobs.submit(order, {variable: os.environ[variable] for variable in variables or []})
    notice(f"Sent job {job_id}. Waiting for it to pass its checks; Ctrl-C leaves it running.")
    _await_start(jobs, job_id)
    if as_json:
        print_json({"name": name, "job_id": job_id, "address": jobs.address})
        return
    where = f" --address {shlex.quote(address)}" if address else ""
    say(f"Search {name} runs on the cluster, and no longer needs this terminal.")
    say(f"Follow it:   bertoxic logs {name}{where}")
    say(f"Its state:   bertoxic status {name}")
    say(f"Stop it:     bertoxic stop {name}{where}")


def status(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One search. Default: all.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List searches with their progress, best score and disk use. Needs only the tracking server."""
    from search.store.connection import shown_uri
    from search.tracking.status import status_of, statuses

    found = statuses() if name is None else [status_of(name)]
    if as_json:
        described = [asdict(search) | {"trials": search.trials()} for search in found]
        print_json(described if name is None else described[0])
        return
    if not found:
        notice(f"MLflow at {shown_uri()} knows no search. Start one with `bertoxic search quick`.")
        return
    rows = [
        {
            "search": search.name,
            "state": search.state,
            "stage": search.stage,
            "trials": f"{search.trials_done}/{search.trials_planned or '?'}",
            "dev F1": "" if search.best_dev_f1 is None else f"{search.best_dev_f1:.4f}",
            "disk": "?" if search.disk_bytes is None else decimal(search.disk_bytes),
            "last seen": f"{datetime.fromtimestamp(search.last_seen):%b %d %H:%M}",
        }
        for search in found
    ]
    say_table(rows)
    if name and found[0].model_uri:
        say(f"Its winner is {found[0].model_uri}.")
    if lost := [search.name for search in found if search.state == "lost"]:
        notice(f"A lost search's driver has died, or cannot reach MLflow. {_how_to_resume(lost[0])}")


def logs(name: options.SearchName, address: JobsAddress = None) -> None:
    """Follow a submitted search until it ends. Exits with 1 if its job failed."""
    from search.execution.cluster.jobs import Jobs

    jobs = Jobs(address)
    job_id = jobs.latest(name)
    for line in jobs.follow(job_id):
        say(line)
    job = jobs.details(job_id)
    if job.status == "FAILED":
        notice(f"Job {job_id} failed: {_first_line(job.message)}")
        raise typer.Exit(1)


def stop(name: options.SearchName, address: JobsAddress = None) -> None:
    """End a search that runs on this machine or as a job. It can be resumed."""
    from search.execution.cluster.jobs import STOP_SECONDS, Jobs
    from search.store.tags import check_search_name

    check_search_name(name)
    if address or not _stop_here(name, STOP_SECONDS):
        not_here = "" if address else f"No search '{name}' runs on this machine. "
        try:
            jobs = Jobs(address)
        except BertoxicError as error:
            raise BertoxicError(f"{not_here}{error}") from None
        job_id = jobs.running(name)
        if job_id is None:
            raise BertoxicError(
                f"{not_here}No job for '{name}' runs at {jobs.address}. `bertoxic status` lists the searches."
            )
        jobs.stop(job_id)
    say(f"Stopped {name}. {_how_to_resume(name)}")


def _stop_here(name: str, patience: float) -> bool:
    """Whether the search's driver was a process of this machine."""
    import psutil

    from search.store import lease
    from search.store.search import Search

    try:
        driver = lease.last_driver(Search.open(name).folder)
    except BertoxicError:
        return False  # A laptop need not reach the storage of a search that it has submitted.
    if not driver or not lease.runs_here(driver):
        return False
    try:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(driver.process).terminate()
    except psutil.AccessDenied:
        raise BertoxicError(f"Search '{name}' runs in another user's process, {driver.process}.") from None
    deadline = time.monotonic() + patience
    while lease.runs_here(driver):
        if time.monotonic() > deadline:
            raise BertoxicError(
                f"Process {driver.process} has not ended after {patience:g} s. "
                f"The search can also be resumed after `kill -9 {driver.process}`."
            )
        time.sleep(0.2)
    return True


def _await_start(jobs: "Jobs", job_id: str) -> None:
    """Whatever the cluster refuses, the user hears before closing the laptop."""
    lines = jobs.follow(job_id)
    for line in lines:
        if line == STARTED:
            return
        if line.startswith(ERROR_PREFIX):
            # Until the job has ended, the corrected command would be refused for a job that still runs.
            for _ in lines:
                pass
            raise BertoxicError(f"On the cluster: {line.removeprefix(ERROR_PREFIX)}")
        if not line.startswith("Running entrypoint") and "Runtime env" not in line:
            notice(line)
    raise BertoxicError(
        f"Job {job_id} ended before its search began: {_first_line(jobs.details(job_id).message)} "
        "Check that `python` on the head has this version of the project."
    )


def _first_line(message: str | None) -> str:
    return (message or "").partition("\n")[0].partition(", last available logs")[0].rstrip(".") + "."


def _how_to_resume(name: str) -> str:
    return f"Go on with `bertoxic resume {name}`, or as a job with `bertoxic submit --resume {name}`."
