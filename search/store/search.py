"""A search as it is stored. All that a resume needs is in its folder, and nothing in Ray.

search.json        the space, the stage and the winner
inputs.json        the posts, with their synonyms and soft targets
driver.json        who runs it now, and for how long it has run
runs/ID.json       each run, with its reports
models/ID/         the detectors that are kept
encoders/          each frozen encoder once. The detectors link to its files
parts/HASH.ID      says that a kept detector holds a network trained in that way
scores/ID.json     what `bertoxic table` found for a kept detector
predictions/ID.npz a run's probabilities on dev, for a vote and for recall by kind
features/          what the nodes of a cluster encode for one another, until the search ends
checkpoints/ID/    the state of a run in progress
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, Self

from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException
from pydantic import BaseModel

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import home
from bertoxic.data.hashes import post_key
from bertoxic.data.splits import selection_posts
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.scorecard import Scorecard
from bertoxic.metrics.span_scores import class_weights
from bertoxic.training.inputs import Inputs
from search.space.space import Space
from search.store import tags
from search.store.connection import connect, explained, is_embedded, tracking_uri
from search.store.json_files import read_stored, write_stored
from search.store.run_index import Runs
from search.store.runs import Purpose, Run
from search.store.storage import Storage
from search.store.tags import RUN_TAG, SEARCH_TAG, check_search_name, experiment_name

if TYPE_CHECKING:
    from optuna.pruners import BasePruner
    from optuna.samplers import BaseSampler

Stage = Literal["searching", "confirming", "voting", "measuring", "registering", "finished"]


class StoredScores(BaseModel):
    """What an upgrade keeps of a winner that has no Scorecard. With the search's posts, it gives one."""

    f1s: list[float] | None
    """On each post of the holdout, or else of the folds."""
    caught: Rate | None
    false_alarms: float
    dev_f1: float | None
    posts_per_second: float | None


class VoteGain(BaseModel):
    run: str
    over: str
    """The run that it rivalled."""
    f1: float
    """The lesser of its lead, and of that on posts which did not choose its members."""
    kinds: float
    """How much less F1 it forfeits for the kinds of abuse that it misses."""


class Reason(BaseModel):
    chosen_for: Literal["f1", "cost", "kinds"] = "f1"
    finalists: int = 0
    seeds: int = 0
    """How many finalists were retrained, and the fresh seeds that all of them finished."""
    vote: VoteGain | None = None


class Winner(BaseModel):
    trial: str
    weights: str
    """The run whose weights are registered: the trial, one of its confirmations, or a vote."""
    reason: Reason | None = None
    why: str = ""
    """In place of a `reason`, the sentence that an earlier release stored."""
    scorecard: Scorecard | None = None
    """Its version's, from its registration on. Read it as `Search.scorecard`."""
    scores: StoredScores | None = None


class Verdict(BaseModel):
    version: int
    promoted: bool
    reason: str


class SearchRecord(BaseModel):
    name: str
    space: dict[str, Any]
    run_id: str
    """The parent run in MLflow. Empty until that is made."""
    created: float
    stage: Stage = "searching"
    earlier: list[Run] = []
    """The trials of the search that this one starts from."""
    earlier_storage: str | None = None
    own_objects: dict[str, str] = {}
    """The class of its user's own `sampler` or `pruner`, which a resume must be given again."""
    out_of_reach: dict[str, float] = {}
    """The families that its time budget has no room for, with the seconds that each would need."""
    finalists: list[str] = []
    winner: Winner | None = None
    verdict: Verdict | None = None

    @property
    def is_searching(self) -> bool:
        return self.stage == "searching"

    @property
    def is_trained(self) -> bool:
        """Nothing is left to train. Until then, an extended search still has its earlier verdict."""
        return self.stage in {"registering", "finished"}

    @property
    def is_finished(self) -> bool:
        return self.stage == "finished"

    @property
    def has_failed(self) -> bool:
        return self.is_trained and not self.winner

    def set_winner(self, winner: Winner) -> None:
        """Weights that had won before keep their Scorecard and their verdict."""
        if self.winner and self.winner.weights == winner.weights:
            self.winner.reason = winner.reason
        else:
            self.winner, self.verdict = winner, None


@dataclass
class Search:
    folder: Storage
    record: SearchRecord
    runs: Runs = field(default_factory=Runs)
    sampler: "BaseSampler | None" = None
    pruner: "BasePruner | None" = None
    """A user's own Optuna objects, which take the place of the space's. They are not stored."""
    derived: dict[str, Any] = field(default_factory=dict)
    """What has been worked out from the runs, until one of them changes."""

    @classmethod
    def open(cls, name: str, storage: str | None = None) -> Self:
        return cls.read(locate(name, storage))

    @classmethod
    def read(cls, folder: Storage) -> Self:
        # First the record: the runs that it names were stored before it.
        record = read_stored(folder / "search.json", SearchRecord)
        names = [name for name in (folder / "runs").names() if name.endswith(".json")]
        runs = sorted(
            (read_stored(folder / "runs" / name, Run) for name in names), key=lambda run: run.started
        )
        return cls(folder, record, Runs({run.id: run for run in runs}))

    @property
    def name(self) -> str:
        return self.record.name

    @cached_property
    def space(self) -> Space:
        return Space.load(self.record.space)

    @cached_property
    def inputs(self) -> Inputs:
        return read_stored(self.folder / "inputs.json", Inputs)

    @cached_property
    def is_balanced(self) -> bool:
        splits = self.inputs.splits
        return splits.is_balanced(splits.train if self.space.base.data.folds else splits.dev)

    @cached_property
    def weights(self) -> list[float]:
        """Of the posts on which it chooses, in the order of their scores."""
        return class_weights(selection_posts(self.inputs.splits, self.space.base.data), self.is_balanced)

    @property
    def f1_name(self) -> str:
        """What to call the score by which it chooses."""
        return (
            f"{'balanced ' * self.is_balanced}{'cross-validated' if self.space.base.data.folds else 'dev'} F1"
        )

    @cached_property
    def earlier_folder(self) -> Storage | None:
        """That of the search which this one starts from. If it lies beside this one, both may have moved."""
        stored = self.record.earlier_storage
        if stored is None or "://" in stored + self.folder.uri:
            return Storage(stored) if stored else None
        beside = Path(self.folder.uri).with_name(Path(stored).name)
        return Storage(str(beside) if (beside / "search.json").exists() else stored)

    def runs_for(self, *purposes: Purpose) -> list[Run]:
        trials = self.runs.index().trials if "trial" in purposes else []
        return trials + [run for run in list(self.runs.others.values()) if run.purpose in purposes]

    def only(self, trials: Iterable[str]) -> Self:
        """This search with those trials, and with its other runs and the trials that they belong to."""
        index, others = self.runs.index(), self.runs.others
        wanted = {*trials, *self.record.finalists, *(str(run.of) for run in others.values())}
        places = sorted(index.places[run_id] for run_id in wanted if run_id in index.places)
        view = copy(self)
        view.derived = {}
        view.runs = Runs({index.trials[place].id: index.trials[place] for place in places} | others)
        return view

    def leaderboard(self) -> list[Run]:
        """The trials, best first: complete ones, then the others."""
        return sorted(
            self.runs_for("trial"), key=lambda run: (bool(run.outcome), run.objective), reverse=True
        )

    @property
    def scorecard(self) -> Scorecard | None:
        """The winner's, once it is registered."""
        winner = self.record.winner
        if winner and winner.scores and not winner.scorecard:
            winner.scorecard = self._scorecard_from(winner.scores, self.runs[winner.weights])
        return winner.scorecard if winner else None

    def _scorecard_from(self, scores: StoredScores, run: Run) -> Scorecard:
        assert run.outcome
        splits, record = self.inputs.splits, run.outcome.record
        folds = {post_key(post.text): post for post in selection_posts(splits, self.space.base.data)}
        return Scorecard.of(
            (splits.holdout or list(folds.values())) if scores.f1s else splits.dev,
            scores.f1s or record.dev_f1_per_post,
            scores.caught,
            run=run.id,
            judged_on="holdout" if splits.holdout else "folds" if scores.f1s else "dev",
            false_alarms=scores.false_alarms,
            harmless_posts=len(splits.harmless_report),
            harmless_name=self.harmless_name,
            max_false_alarms=run.recipe["decoder.max_false_alarms"],
            dev_f1=scores.dev_f1 or record.dev.f1,
            posts_per_second=scores.posts_per_second,
        )

    def dev_f1(self, run: Run) -> float | None:
        """The one to show: for the registered weights, that of the form that serves them."""
        scorecard = self.scorecard
        return scorecard.dev_f1 if scorecard and scorecard.run == run.id else run.dev_f1

    @property
    def harmless_name(self) -> str:
        return self.space.base.data.harmless_name(self.inputs.splits.harmless_source)

    def tuning_rate(self, run: Run) -> Rate:
        """The run's false alarms on the harmless posts that tuned its decoder."""
        assert run.outcome
        posts = len(self.inputs.splits.harmless_tuning)
        return Rate.of_share(run.outcome.record.false_alarms_tuning, posts, self.harmless_name)

    def report_rate(self, share: float) -> Rate:
        """A share of the harmless posts that steer nothing."""
        return Rate.of_share(share, len(self.inputs.splits.harmless_report), self.harmless_name)

    def failure_causes(self) -> list[str]:
        """Each different cause once."""
        counts = Counter(run.error for run in self.runs.values() if run.error)
        return [
            f"{count} run{'s' * (count > 1)} failed: {cause.rstrip('.')}."
            for cause, count in counts.most_common(3)
        ]

    def save(self) -> None:
        write_stored(self.folder / "search.json", self.record)

    def save_run(self, run: Run) -> None:
        write_stored(self.folder / "runs" / f"{run.id}.json", run)
        self.runs[run.id] = run
        self.derived.clear()

    @contextmanager
    def model_folder(self, run_id: str) -> Iterator[Path]:
        """To be read. On a disk that is the stored one, as copying an encoder takes seconds."""
        stored = self.folder / "models" / run_id
        if "://" not in stored.uri and (stored / "detector.json").exists():
            yield Path(stored.uri)
            return
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield self.download_model(run_id, Path(scratch))

    def download_model(self, run_id: str, into: Path) -> Path:
        if not (self.folder / "models" / run_id / "detector.json").exists():
            raise BertoxicError(
                f"The weights of {run_id} in search '{self.name}' were not kept. "
                "Train it again with `bertoxic train`, from the recipe.yaml of its MLflow run."
            )
        return (self.folder / "models" / run_id).download(into)


def locate(name: str, storage: str | None = None) -> Storage:
    """The folder of a search. Without `storage`, MLflow says where it is."""
    with explained():
        experiment = connect().get_experiment_by_name(experiment_name(check_search_name(name)))
    if experiment and not storage and tags.STORAGE_TAG in experiment.tags:
        folder = _known_folder(name, experiment)
    else:
        folder = Storage.root(storage) / name
    if not (folder / "search.json").exists():
        raise BertoxicError(
            f"There is no search '{name}' in {folder.uri}. `bertoxic status` lists the searches; "
            "for one that is stored elsewhere, give --storage."
        )
    return folder


def home_folder(name: str) -> Storage:
    return Storage.root(str(home() / "searches")) / name


def _known_folder(name: str, experiment: Experiment) -> Storage:
    """A server goes on naming the old home after a copy or a move, but each home uses its own search."""
    known, own = Storage(experiment.tags[tags.STORAGE_TAG]), home_folder(name)
    if known == own or not (own / "search.json").exists():
        return known
    created = repr(read_stored(own / "search.json", SearchRecord).created)
    if experiment.tags.get(tags.CREATED_TAG, created) != created or "://" in known.uri:
        return known
    # Version 0.1.0 set no such tag. The home's own database has followed the home already.
    seems_in_home = Path(known.uri).parent.name == "searches" and not is_embedded(tracking_uri())
    was_in_home = experiment.tags.get(tags.IN_HOME_TAG, str(seems_in_home)) == str(True)
    return own if was_in_home or not (known / "search.json").exists() else known


def open_earlier(name: str, storage: str | None) -> Search:
    """The search that another starts from: in the new one's storage, or else wherever MLflow says."""
    try:
        return Search.open(name, storage)
    except BertoxicError as error:
        try:
            return Search.open(name)
        except BertoxicError:
            raise error from None


def mlflow_id(search: Search, run_id: str) -> str | None:
    """None if its MLflow run was deleted."""
    experiment = connect().get_run(search.record.run_id).info.experiment_id
    found = connect().search_runs([experiment], f"tags.`{RUN_TAG}` = '{run_id}'")
    return found[0].info.run_id if found else None


def download_run_model(run_id: str, into: Path) -> Path:
    """The detector of an MLflow run of a search. The parent run stands for the winner."""
    try:
        marks = connect().get_run(run_id).data.tags
    except MlflowException:
        raise BertoxicError(
            f"MLflow has no run '{run_id}'. Copy the Run ID from a run's page in the UI."
        ) from None
    if SEARCH_TAG not in marks:
        raise BertoxicError(f"The MLflow run {run_id} is not part of a bertoxic search.")
    search = Search.open(marks[SEARCH_TAG])
    chosen = marks.get(RUN_TAG) or (search.record.winner and search.record.winner.weights)
    if not chosen:
        raise BertoxicError(f"Search '{search.name}' has no winner yet. Pick one of its trials.")
    return search.download_model(chosen, into)
