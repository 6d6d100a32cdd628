"""What the tests of searches share: space files, a search without workers, and what must hold at the end."""

import csv
import time
from collections import Counter
from types import SimpleNamespace

import yaml
from mlflow.entities import ViewType

from bertoxic.data.datasets.hatexplain import HateXplain
from bertoxic.data.sources import load_posts
from bertoxic.data.splits import load_splits
from bertoxic.metrics.record import Report, TrainingRecord
from bertoxic.metrics.span_scores import Objective, Scores
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.training.inputs import Inputs
from search.driver import training_stages
from search.execution.task import Pool, Workers
from search.execution.tune.dispatcher import Dispatcher
from search.scheduling.costs import Costs
from search.scheduling.trials import TrialScheduler
from search.space.space import Space
from search.store import tags
from search.store.connection import connect
from search.store.json_files import write_stored
from search.store.runs import Outcome
from search.store.search import Search, SearchRecord
from search.store.storage import Storage

RATES = {"train.learning_rate": {"log_uniform": [1e-3, 1e-2]}}


def write_space(folder, keys, **settings):
    path = folder / "space.yaml"
    path.write_text(yaml.safe_dump({**settings, "space": keys}))
    return path


def lay_out_as_semeval(data_folder):
    """The bundled sample as the SemEval files. Its test posts are half of dev's, to tell the two apart."""
    folder = data_folder / "semeval"
    folder.mkdir()
    train, dev = (load_posts(f"sample:{split}", DataSettings()) for split in ("train", "dev"))
    for name, posts in {"train": train, "trial": dev, "test": dev[::2]}.items():
        rows = [(sorted(post.offsets()), post.text) for post in posts]
        with (folder / f"tsd_{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("spans", "text"), *rows])
    return folder


def mlflow_runs(search, client=None):
    """The parent run, and the nested runs by our ids. Fails if there are two of any."""
    client = client or connect()
    experiment = client.get_experiment_by_name(tags.experiment_name(search.name)).experiment_id
    runs = client.search_runs([experiment], run_view_type=ViewType.ALL)
    names = [run.data.tags.get(tags.RUN_TAG) for run in runs]
    assert max(Counter(names).values()) == 1, names
    nested = dict(zip(names, runs, strict=True))
    return nested.pop(None), nested


def assert_mirrored(search, client=None):
    """MLflow has each run once, as ended, with each point of its curve once."""
    client = client or connect()
    parent, nested = mlflow_runs(search, client)
    assert (parent.info.run_id, parent.info.status) == (search.record.run_id, "FINISHED")
    assert nested.keys() == search.runs.keys()
    for run in search.runs.values():
        shown = nested[run.id]
        assert run.ended
        assert shown.info.status == ("FAILED" if run.state == "failed" else "FINISHED")
        assert shown.data.tags["state"] == run.state
        assert shown.data.metrics.get("dev_span_f1") == search.dev_f1(run) or run.state == "failed"
        losses = sorted(
            (point.step, point.value) for point in client.get_metric_history(shown.info.run_id, "loss")
        )
        assert losses == sorted((report.step, report.loss) for report in run.span_reports)


def stored_search(folder, keys=RATES, name="paper", **settings):
    """A search that has just begun, to be played through by a `Desk`."""
    space = Space.load({**settings, "space": {"data.train": "sample:train", **keys}})
    record = SearchRecord(name=name, space=space.content, run_id="", created=time.time())
    search = Search(Storage(str(folder)) / name, record)
    write_stored(search.folder / "inputs.json", Inputs(load_splits(space.base.data), HateXplain([], 0), {}))
    search.save()
    return search


def report(f1, progress=1.0):
    return Report("tagger", round(100 * progress), progress, 1 - f1, Objective(0, f1), scores(f1))


def scores(f1):
    return Scores(f1=f1, precision=f1, recall=f1, posts=10)


def dispatcher_of(search, *others):
    trials = TrialScheduler(search)
    return Dispatcher(search, training_stages(search, trials), trials.should_prune, *others)


class Desk:
    """The real dispatcher and stages, with the test in the place of Tune and the workers."""

    def __init__(self, search, slots=1, spent=0, on_change=lambda run: None, pools=(), costs=None):
        pools = pools or [Pool(Workers(1, {"CPU": 1}), slots)]
        placement = SimpleNamespace(
            cpus=1, gpus=0, spans_nodes=False, max_concurrent=None, costs=costs or Costs()
        )
        vars(placement).update(slots=lambda: slots, pools=lambda: pools, has_node=lambda: True)
        lease = SimpleNamespace(started=time.time() - spent, check=lambda: None)
        self.search = search
        placement.families = tuple(search.space.families)
        self.dispatcher = dispatcher_of(search, placement, lease, on_change)
        self.next_job = self.dispatcher.next_task

    def send(self, job, **message):
        return self.dispatcher.on_message({"run": job.run_id, **message})

    def report(self, job, f1, progress):
        """Whether that has the run pruned."""
        return self.send(job, report=report(f1, progress))

    def fail(self, job, error="ValueError: no"):
        self.send(job, error=error, traceback=f"Here: {error}")

    def finish(self, job, f1, seconds=1, cut_short=False, speed=1e6, **more):
        last = report(f1, 0.1 if cut_short else 1)
        is_vote = job.recipe.model.ensemble == "vote"
        record = TrainingRecord(
            dev=scores(f1),
            dev_f1_per_post=(f1,) * 10,
            false_alarms_tuning=0,
            posts_per_second=speed,
            data_versions={},
            train_posts=1,
            tokens=1,
            seconds=seconds,
            device="cpu",
            code_version="0",
            reports=(last.of_member("member-1") if is_vote else last,),
            cut_short=cut_short,
            **more,
        )
        (self.search.folder / "models" / job.run_id / "detector.json").write(b"{}")
        outcome = Outcome(record=record, decoder="paper", size=1)
        self.send(job, outcome=outcome, seconds=seconds)

    def play(self, score, seconds=1):
        """Finish every run that is left, and return their jobs."""
        jobs = []
        while job := self.next_job():
            self.finish(job, score(job), seconds)
            jobs.append(job)
        assert self.dispatcher.is_done
        return jobs
