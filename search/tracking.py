"""Mirror a search into MLflow from a thread, so that a slow or absent server never holds up training."""

import threading
import time
from collections.abc import Iterator

import yaml
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.entities import Run as MlflowRun
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from bertoxic.errors import BertoxicError
from bertoxic.metrics import Scores
from bertoxic.recipe import Recipe
from bertoxic.settings import home
from bertoxic.version import code_version
from search import tags
from search.distributions import show
from search.runs import Run
from search.space import Space
from search.state import Search
from search.storage import Storage
from search.store import connect, is_server, shown_uri

RETRY_SECONDS = 2
PARENT = ""
_STATUS = {"running": "RUNNING", "complete": "FINISHED", "pruned": "FINISHED", "failed": "FAILED"}


def claim_name(name: str, folder: Storage, space: Space) -> str:
    """Make the search's experiment and parent run. Experiment names are unique, even across hosts."""
    client = connect()
    location = None if is_server() else (home() / "artifacts" / name).as_uri()
    try:
        experiment = client.create_experiment(
            tags.experiment_name(name), location, {tags.STORAGE_TAG: folder.uri, **_CLASSIC_VIEW}
        )
    except MlflowException as error:
        raise name_in_use(name) if error.error_code == "RESOURCE_ALREADY_EXISTS" else error from None
    run_id = client.create_run(
        experiment, tags={tags.SEARCH_TAG: name, tags.KIND_TAG: "search"}, run_name=name
    ).info.run_id
    client.log_text(run_id, yaml.safe_dump(space.content, sort_keys=False, allow_unicode=True), "space.yaml")
    return run_id


# Otherwise the UI may open the experiment in its view for language-model traces.
_CLASSIC_VIEW = {"mlflow.experimentKind": "custom_model_development"}


def name_in_use(name: str) -> BertoxicError:
    return BertoxicError(
        f"A search named '{name}' exists. Choose another --name, or `bertoxic resume {name}`."
    )


class Tracker:
    """Every write can be repeated, so after an outage or a kill it is enough to write again."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._client: MlflowClient = connect()
        self._experiment = self._client.get_run(search.record.run_id).info.experiment_id
        self._constants = {
            tags.SEARCH_TAG: search.name,
            "code_version": code_version(),
            **{f"data_version.{name}": version for name, version in search.inputs.splits.versions().items()},
        }
        self._ids: dict[str, str] | None = None
        self._described: set[str] = set()
        self._settled: set[str] = set()
        self._waiting: dict[str, None] = dict.fromkeys([PARENT, *search.runs])
        self._ending: str | None = None
        self._busy = self._closed = False
        self._problem: Exception | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self._work, daemon=True).start()

    def touch(self, run: Run | None = None) -> None:
        """Have a run, or the parent run, written again."""
        with self._changed:
            if run:
                self._waiting[run.id] = None
            if not run or run.ended:
                self._waiting[PARENT] = None
            self._changed.notify_all()

    def flush(self, patience: float) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: not self._waiting and not self._busy, patience):
                raise BertoxicError(
                    f"MLflow at {shown_uri()} takes no writes: {self._problem or 'it is too slow'}."
                )

    def close(self, status: str, patience: float) -> None:
        """End the parent run with `status`, and the runs in progress as KILLED."""
        self._ending = status
        for run in list(self._search.runs.values()):
            if run.state == "running":
                self.touch(run)
        self.touch()
        try:
            self.flush(patience)
        finally:
            with self._changed:
                self._closed = True
                self._changed.notify_all()

    def mlflow_id(self, run_id: str) -> str:
        """Known after a flush."""
        return self._known_ids()[run_id]

    def _work(self) -> None:
        while True:
            with self._changed:
                self._busy = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                run_id, self._busy = next(iter(self._waiting)), True
                del self._waiting[run_id]
            try:
                self._write_parent() if run_id == PARENT else self._write(
                    self._search.runs[run_id].model_copy()
                )
            except Exception as error:
                # A run may have been made without the answer arriving, so the ids are looked up again.
                self._problem, self._ids = error, None
                with self._changed:
                    self._waiting[run_id] = None
                time.sleep(RETRY_SECONDS)

    def _known_ids(self) -> dict[str, str]:
        if self._ids is None:
            found = {}
            for run in self._all_runs():
                if run_id := run.data.tags.get(tags.RUN_TAG):
                    found[run_id] = run.info.run_id
                    if run.info.status in {"FINISHED", "FAILED"} or run.info.lifecycle_stage != "active":
                        self._settled.add(run_id)
            self._ids = found
        return self._ids

    def _all_runs(self) -> Iterator[MlflowRun]:
        token = None
        while True:
            page = self._client.search_runs([self._experiment], run_view_type=ViewType.ALL, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _ensure(self, run: Run) -> str:
        ids = self._known_ids()
        if run.id not in ids:
            parent = self._ensure(self._search.runs[run.of]) if run.of else self._search.record.run_id
            marks = {
                MLFLOW_PARENT_RUN_ID: parent,
                tags.RUN_TAG: run.id,
                tags.KIND_TAG: run.kind,
                **self._constants,
            }
            ids[run.id] = self._client.create_run(
                self._experiment, _millis(run.started), marks, run.id
            ).info.run_id
        return ids[run.id]

    def _write(self, run: Run) -> None:
        mlflow_id = self._ensure(run)
        if run.id in self._settled:
            return
        params = []
        if run.id not in self._described:
            self._client.log_text(mlflow_id, Recipe.from_keys(run.recipe).to_yaml(), "recipe.yaml")
            params = [Param(key, show(value)) for key, value in run.recipe.items() if value is not None]
        if run.traceback:
            self._client.log_text(mlflow_id, run.traceback, "error.txt")
        marks = [RunTag(key, value) for key, value in _marks(run).items() if value]
        self._client.log_batch(mlflow_id, list(_metrics(run)), params, marks)
        if run.ended:
            self._client.set_terminated(mlflow_id, _STATUS[run.state], _millis(run.ended))
        elif self._ending:
            self._client.set_terminated(mlflow_id, "KILLED")
        elif run.id not in self._described:
            self._client.update_run(mlflow_id, "RUNNING")
        self._described.add(run.id)

    def _write_parent(self) -> None:
        search, run_id, ending = self._search, self._search.record.run_id, self._ending
        marks = self._constants | {
            tags.STAGE_TAG: search.record.stage,
            tags.HEARTBEAT_TAG: str(round(time.time())),
            tags.PLANNED_TRIALS_TAG: str(search.space.settings.budget.trials),
        }
        ended = [run for run in search.leaderboard() if run.ended]
        figures = {"trials_done": float(len(ended))}
        if ended and ended[0].outcome:
            figures["best_dev_span_f1"] = ended[0].outcome.record.dev.f1
        at = _millis(max((run.ended or 0 for run in ended), default=search.record.created))
        metrics = [Metric(key, value, at, len(ended)) for key, value in figures.items()]
        self._client.log_batch(run_id, metrics, tags=[RunTag(key, value) for key, value in marks.items()])
        self._client.set_terminated(run_id, ending) if ending else self._client.update_run(run_id, "RUNNING")


def _marks(run: Run) -> dict[str, str | None]:
    marks = {tags.STATE_TAG: run.state, "error": run.error and run.error[:2000], "change": run.change}
    if run.outcome:
        record = run.outcome.record
        marks |= {
            "decoder": run.outcome.decoder,
            "device": record.device,
            "code_version": record.code_version,
        }
        marks |= {f"data_version.{name}": version for name, version in record.data_versions.items()}
        marks["cut_short"] = "true" if record.cut_short else None
    return marks


def _metrics(run: Run) -> Iterator[Metric]:
    """The times are derived, not read from the clock, so that MLflow drops a point that it already has."""
    points: list[tuple[int, dict[str, float]]] = [
        (
            report.step,
            {"loss": report.loss, **_span_scores(report.dev)}
            if report.dev
            else {f"{report.part}_loss": report.loss},
        )
        for report in run.reports
    ]
    if run.ended:
        # MLflow's tables show a metric's last step, which should be the weights that were kept.
        final = {"cost_seconds": run.seconds, **(_span_scores(run.dev) if run.dev else {})}
        if run.outcome:
            record = run.outcome.record
            final |= {
                "cost_tokens": record.tokens,
                "false_alarms_tuning": record.false_alarms_tuning,
                "posts_per_second": record.posts_per_second,
                "size": run.outcome.size,
            }
        points.append((max((report.step for report in run.span_reports), default=0) + 1, final))
    for order, (step, values) in enumerate(points):
        yield from (Metric(key, value, _millis(run.started) + order, step) for key, value in values.items())


def _span_scores(scores: Scores) -> dict[str, float]:
    return {
        "dev_span_f1": scores.f1,
        "dev_span_precision": scores.precision,
        "dev_span_recall": scores.recall,
    }


def _millis(seconds: float) -> int:
    return round(seconds * 1000)
