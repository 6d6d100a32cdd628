"""What MLflow shows of a search. Every write can be repeated, so after a fault we just write again."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress

import yaml
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from bertoxic.core.version import code_version
from bertoxic.metrics.span_scores import Scores
from bertoxic.recipe.schema import Recipe
from search.analysis.gain import compare
from search.registry.version.catalog import all_pages
from search.store import tags
from search.store.connection import connect
from search.store.runs import Run
from search.store.search import Search, Verdict, Winner
from search.store.storage import StorageError
from search.tracking import views
from search.tracking.status import DISK_TAG, RECIPE_TAG

_STATUS = {"running": "RUNNING", "complete": "FINISHED", "pruned": "FINISHED", "failed": "FAILED"}
DISK_CHECK_SECONDS = 60


class Mirror:
    """A run's status is written last, so a run that MLflow shows as ended needs no further write."""

    def __init__(self, search: Search) -> None:
        self._search, self._client = search, connect()
        self._constants = {
            tags.SEARCH_TAG: search.name,
            "code_version": code_version(),
            **{f"data_version.{name}": version for name, version in search.inputs.splits.versions().items()},
        }
        self.ids: dict[str, str] = {}
        """MLflow's id of each run."""
        self._experiment: str | None = None
        self._blanks = views.blank_parameters(search.space)
        self._status: dict[str, str] = {}
        self._sent_metrics: dict[str, int] = {}
        self._described: set[str] = set()
        self._crowned: set[str] = set()
        self._told: Verdict | None = None
        self._measured: tuple[str, int] | None = None

    def write_run(self, run: Run, ending: bool) -> None:
        self._look_up()
        if (status := self._status.get(run.id)) == "DELETED" or (run.ended and status == _STATUS[run.state]):
            return
        is_new, marks = run.id not in self._described, self._marks(run)
        mlflow_id = self._ensure(run, marks)
        if status == "FAILED" and "error" in self._client.get_run(mlflow_id).data.tags:
            self._client.delete_tag(mlflow_id, "error")  # The run is being tried again.
        if is_new:  # First, as this call reads all that the run holds.
            self._client.log_text(mlflow_id, Recipe.from_keys(run.recipe).to_yaml(), "recipe.yaml")
        parameters, metrics = views.parameters(self._blanks, run) if is_new else {}, list(_metrics(run))
        self._client.log_batch(
            mlflow_id,
            metrics[self._sent_metrics.get(run.id, 0) :],
            [Param(key, value) for key, value in parameters.items()],
            [RunTag(*mark) for mark in marks.items()],
        )
        self._sent_metrics[run.id] = len(metrics)
        self._described.add(run.id)
        if run.traceback:
            self._client.log_text(mlflow_id, run.traceback, "error.txt")
        self.write_status(run, ending)

    def _marks(self, run: Run) -> dict[str, str]:
        marks = _marks(run) | {"recipe_name": self._search.space.name_of(run.recipe)}
        if run.purpose == "trial":
            marks[views.STANDING_TAG] = views.standing(run, run.id in self._crowned)
            marks[RECIPE_TAG] = None if run.id in self._described else json.dumps(run.recipe)
        if run.outcome:
            marks["false_alarms_on_tuning_posts"] = str(self._search.tuning_rate(run))
        return {key: value for key, value in marks.items() if value}

    def write_status(self, run: Run, ending: bool) -> None:
        status = "KILLED" if ending and not run.ended else _STATUS[run.state]
        if status == self._status[run.id]:
            return
        if status == "RUNNING":
            self._client.update_run(self.ids[run.id], status)
        else:
            self._client.set_terminated(self.ids[run.id], status, _millis(run.ended or time.time()))
        self._status[run.id] = status

    def write_parent(self) -> None:
        search, record = self._search, self._search.record
        marks = self._constants | {
            tags.STAGE_TAG: record.stage,
            tags.HEARTBEAT_TAG: str(round(time.time())),
            tags.PLANNED_TRIALS_TAG: str(search.space.settings.budget.trials),
        }
        index = search.runs.index()
        scores = {"trials_done": float(ended := index.ended)}
        if index.best:
            scores["best_dev_span_f1"] = index.best.dev_f1 or 0
        at = _millis(index.last_end or record.created)
        metrics = [Metric(key, value, at, ended) for key, value in scores.items()]
        self._client.log_batch(record.run_id, metrics, tags=[RunTag(*mark) for mark in marks.items()])
        winner, verdict = record.winner, record.verdict
        if winner and verdict and record.is_trained and verdict != self._told:
            self._write_result(winner, verdict, at, ended)
            self._crown(winner.trial)
            self._told = verdict
        self._write_disk_use()

    def write_space(self) -> None:
        text = yaml.safe_dump(self._search.space.content, sort_keys=False, allow_unicode=True)
        self._client.log_text(self._search.record.run_id, text, "space.yaml")
        experiment = self._client.get_run(self._search.record.run_id).info.experiment_id
        # Trials that the first release logged lack this tag, and have no rank to be sorted by.
        finished = f"{views.TRIALS_FILTER} and attributes.status = 'FINISHED'"
        first = self._client.search_runs([experiment], finished, max_results=1, order_by=["start_time"])
        if all(RECIPE_TAG in run.data.tags for run in first):
            self._client.set_experiment_tag(experiment, views.VIEW_TAG, views.trials_view(self._search.space))

    def write_parent_status(self, status: str) -> None:
        run_id = self._search.record.run_id
        if self._client.get_run(run_id).info.status != status:
            write = self._client.update_run if status == "RUNNING" else self._client.set_terminated
            write(run_id, status)

    def _write_result(self, winner: Winner, verdict: Verdict, at: int, step: int) -> None:
        search = self._search
        assert search.scorecard
        scores = search.scorecard.metrics()
        marks = {
            "winner": winner.weights,
            "model_uri": f"models:/{search.space.settings.registry_name}/{verdict.version}",
            "false_alarms": str(search.scorecard.false_alarm_rate),
            "mlflow.note.content": views.story(search, winner, verdict),
        }
        if found := compare(search):
            scores["gain_dev_span_f1"], marks["baseline"] = found.gain.mean, found.baseline.id
        metrics = [Metric(key, value, at, step) for key, value in scores.items()]
        self._client.log_batch(search.record.run_id, metrics, tags=[RunTag(*mark) for mark in marks.items()])

    def _crown(self, trial: str) -> None:
        """Put the winning trial first, and the one that won before an extension back in its place."""
        runs = self._search.runs
        self._ensure(runs[trial])
        # Of a metric's points MLflow shows the highest step, which grows with every extension.
        step, at = len(runs), _millis(max(run.ended or 0 for run in runs.values()))
        for run in (runs[run_id] for run_id in self._crowned | {trial} if self._status[run_id] != "DELETED"):
            has_won = run.id == trial
            self._client.log_batch(
                self.ids[run.id],
                [Metric(views.RANK_METRIC, views.rank_score(run, has_won), at, step)],
                tags=[RunTag(views.STANDING_TAG, views.standing(run, has_won))],
            )
        self._crowned = {trial}

    def _write_disk_use(self) -> None:
        """For `status` on a machine that does not reach the storage. Listing S3 takes a while."""
        moment = self._search.record.stage, int(time.monotonic() // DISK_CHECK_SECONDS)
        if moment != self._measured:
            with suppress(StorageError):
                self._client.set_tag(self._search.record.run_id, DISK_TAG, self._search.folder.size())
            self._measured = moment

    def _look_up(self) -> str:
        """Learn which runs MLflow has, if that is not known. Returns the experiment."""
        if self._experiment is None:
            experiment = self._client.get_run(self._search.record.run_id).info.experiment_id
            for found in all_pages(self._client.search_runs, [experiment], run_view_type=ViewType.ALL):
                if run_id := found.data.tags.get(tags.RUN_TAG):
                    self.ids[run_id] = found.info.run_id
                    is_active = found.info.lifecycle_stage == "active"
                    self._status[run_id] = found.info.status if is_active else "DELETED"
                    if found.data.tags.get(views.STANDING_TAG, "").startswith(views.WINNER):
                        self._crowned.add(run_id)
            self._experiment = experiment
        return self._experiment

    def _ensure(self, run: Run, pending: dict[str, str] | None = None) -> str:
        """A run that is made now takes the `pending` tags along, and leaves that dict empty."""
        self._look_up()
        if run.id not in self.ids:
            parent = self._ensure(self._search.runs[run.of]) if run.of else self._search.record.run_id
            marks = {MLFLOW_PARENT_RUN_ID: parent, tags.RUN_TAG: run.id, tags.KIND_TAG: run.purpose}
            # If no answer comes, the run may have been made all the same, so the ids are looked up again.
            experiment, self._experiment = self._look_up(), None
            made = self._client.create_run(
                experiment, _millis(run.started), marks | self._constants | (pending or {}), run.id
            )
            (pending or {}).clear()
            self._experiment = experiment
            self.ids[run.id], self._status[run.id] = made.info.run_id, "RUNNING"
        return self.ids[run.id]


def _marks(run: Run) -> dict[str, str | None]:
    marks = {tags.STATE_TAG: run.state, "error": run.error and run.error[:2000], "change": run.change}
    marks["voters"] = ", ".join(run.voters)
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
        if run.folds_f1 is not None:
            final["folds_span_f1"] = run.folds_f1
        if run.outcome:
            record = run.outcome.record
            final |= {
                "cost_tokens": record.tokens,
                "false_alarms_tuning": record.false_alarms_tuning,
                "posts_per_second": record.posts_per_second,
                "size": run.outcome.size,
            }
            if record.balanced_f1 is not None:
                final["balanced_f1"] = record.balanced_f1
        points.append((max((report.step for report in run.span_reports), default=0) + 1, final))
    for order, (step, values) in enumerate(points):
        yield from (Metric(key, value, _millis(run.started) + order, step) for key, value in values.items())
    if run.ended and run.purpose == "trial":
        yield Metric(views.RANK_METRIC, views.rank_score(run), _millis(run.ended), 0)


def _span_scores(scores: Scores) -> dict[str, float]:
    return {
        "dev_span_f1": scores.f1,
        "dev_span_precision": scores.precision,
        "dev_span_recall": scores.recall,
    }


def _millis(seconds: float) -> int:
    return round(seconds * 1000)
