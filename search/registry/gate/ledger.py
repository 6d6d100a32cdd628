"""The append-only history of a registered model, from which its aliases follow.

MLflow's aliases have no compare-and-set, but a run's parameter can be written only once: run and key are the
table's primary key. So step N is the parameter `step.N` of one run, and whoever writes it first has taken
that turn. No lock is held, so a process that dies blocks nobody, and the next one finishes its step.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run
from mlflow.exceptions import MlflowException

from bertoxic.core.errors import BertoxicError
from search.registry.gate.steps import Action, Step, markdown_table
from search.registry.names import CHALLENGER, CHAMPION, EXPERIMENT, HISTORY_RUN_TAG
from search.registry.version.catalog import aliases_of, find_model, get_model, is_missing
from search.store.connection import connect_registry, experiment_id, is_remote, shown_uri

ALIASES = (CHAMPION, CHALLENGER)
# How long after its announcement an alias write may still land.
WRITE_SECONDS = 60


def history(name: str) -> list[Step]:
    """Every decision about the model's aliases, oldest first. Writes nothing.

    Args:
        name: The registry name.

    Example:
        registry.history("bertoxic")[-1].reason
    """
    client = connect_registry()
    run_id = get_model(client, name).tags.get(HISTORY_RUN_TAG)
    if run_id is None:
        return []
    state = Ledger(client, name, run_id).read()
    by_hand = state.move_by_hand()
    return [*state.steps, by_hand] if by_hand else state.steps


@dataclass(frozen=True)
class Snapshot:
    steps: list[Step]
    applied: bool
    """Whether the last step has reached the aliases at some time."""
    being_written: set[int]
    """Steps whose aliases some process is writing, perhaps too late."""
    aliases: dict[str, int]

    @property
    def expected(self) -> dict[str, int]:
        return self.steps[-1].after if self.steps else {}

    def next_step(self, action: Action, version: int | None, reason: str, after: dict[str, int]) -> Step:
        return Step(len(self.steps) + 1, action, version, reason, self.expected, after)

    def move_by_hand(self) -> Step | None:
        """A step for any alias that points where no step put it."""
        explained = [self.expected, *(step.after for step in self.steps if step.number in self.being_written)]
        if not self.applied:
            explained.append(self.steps[-1].before)
        moved = {
            alias: self.aliases.get(alias)
            for alias in ALIASES
            if all(self.aliases.get(alias) != aliases.get(alias) for aliases in explained)
        }
        if not moved:
            return None
        changes = " and ".join(
            f"{alias} was set to version {version}" if version else f"{alias} was removed"
            for alias, version in moved.items()
        )
        after = {alias: version for alias, version in {**self.expected, **moved}.items() if version}
        reason = f"Outside bertoxic, {changes}; the time is when this was noticed."
        version = moved.get(CHAMPION) or moved.get(CHALLENGER)
        return self.next_step("moved by hand", version, reason, after)


@dataclass(frozen=True)
class Ledger:
    client: MlflowClient
    name: str
    run_id: str

    def read(self) -> Snapshot:
        """The steps and the aliases as they stood at one moment."""
        record = self._record()
        while True:
            aliases = aliases_of(get_model(self.client, self.name))
            earlier, record = record, self._record()
            if earlier == record:
                break
        params, tags = record
        steps = [Step.from_json(params[key]) for key in sorted(params) if key.startswith("step.")]
        announcements = [value.split() for tag, value in tags.items() if tag.startswith("writing.")]
        return Snapshot(
            steps,
            applied=not steps or f"applied.{len(steps)}" in tags,
            being_written={int(number) for number, until in announcements if time.time() < float(until)},
            aliases={alias: aliases[alias] for alias in ALIASES if alias in aliases},
        )

    def settle(self) -> Snapshot:
        """Record moves by hand and finish the last step, until the history and the aliases agree."""
        announcements: list[str] = []
        while True:
            state = self.read()
            if step := state.move_by_hand():
                self.claim(step)
            elif state.applied and state.aliases == state.expected:
                break
            else:
                # Should this write land after a later step's, others must not take it for a move by hand.
                announcements.append(f"writing.{uuid4().hex}")
                until = time.time() + WRITE_SECONDS
                self._tag(announcements[-1], f"{len(state.steps)} {until}")
                if _key(len(state.steps) + 1) not in self._record()[0]:
                    self._apply(state)
        for announcement in announcements:
            self.client.delete_tag(self.run_id, announcement)
        return state

    def claim(self, step: Step) -> bool:
        """Append the step, unless another has taken its number."""
        key, value = _key(step.number), step.to_json()
        try:
            self.client.log_param(self.run_id, key, value, synchronous=True)
        except MlflowException:
            # What the store holds decides, not the kind of error: a reply can be lost after the write.
            stored = self._record()[0].get(key)
            if stored is None:
                raise
            return stored == value
        return True

    def _apply(self, state: Snapshot) -> None:
        step = state.steps[-1]
        for alias in ALIASES:
            if alias not in step.after and alias in state.aliases:
                self.client.delete_registered_model_alias(self.name, alias)
        try:
            for alias, version in step.after.items():
                if state.aliases.get(alias) != version:
                    self.client.set_registered_model_alias(self.name, alias, str(version))
            if step.version:
                line = f"{step.time} {step.action}: {step.reason}"
                self.client.set_model_version_tag(self.name, str(step.version), _key(step.number), line)
        except MlflowException as error:
            # A version that was deleted meanwhile shows as a move by hand at the next reading.
            if not is_missing(error):
                raise
        self._tag("mlflow.note.content", markdown_table(state.steps))
        self._tag(f"applied.{step.number}", "yes")

    def _tag(self, key: str, value: str) -> None:
        try:
            self.client.set_tag(self.run_id, key, value, synchronous=True)
        except MlflowException:
            # Two processes that insert one tag at once collide; the second try updates it.
            self.client.set_tag(self.run_id, key, value, synchronous=True)

    def _record(self) -> tuple[dict[str, str], dict[str, str]]:
        data = _get_run(self.client, self.name, self.run_id).data
        return data.params, data.tags


def open_ledger(client: MlflowClient, name: str) -> Ledger:
    """The model's ledger, ready for writing. Makes the registered model if there is none."""
    check_registry(name)
    model = find_model(client, name)
    if model is None or HISTORY_RUN_TAG not in model.tags:
        _start_history(client, name, model_exists=model is not None)
    run = _get_run(client, name, get_model(client, name).tags[HISTORY_RUN_TAG])
    if run.info.lifecycle_stage != "active":
        client.restore_run(run.info.run_id)
    return Ledger(client, name, run.info.run_id)


def check_registry(name: str) -> None:
    """Refuse now what would keep a winner from being registered later."""
    client = connect_registry()
    model, is_server = find_model(client, name), is_remote(client.tracking_uri)
    with _explaining(
        "PERMISSION_DENIED",
        f"The model '{name}' is another account's. Choose a registry_name of your own, or ask its owner for "
        f"MANAGE on it and on the experiment {_experiment(client, name)}.",
    ):
        experiment: Experiment | None
        if run_id := model and model.tags.get(HISTORY_RUN_TAG):
            experiment = client.get_experiment(_get_run(client, name, run_id).info.experiment_id)
        else:
            experiment = client.get_experiment_by_name(_experiment(client, name))
        if experiment:
            experiment_id(client, experiment.name)  # Says how to bring back a deleted one.
        if not is_server:
            return
        with _explaining(
            "ENDPOINT_NOT_FOUND",
            f"The server at {shown_uri(client.tracking_uri)} runs MLflow 2, which cannot hold these models. "
            "Upgrade it to MLflow 3, or unset MLFLOW_TRACKING_URI and MLFLOW_REGISTRY_URI.",
        ):
            client.search_logged_models([experiment.experiment_id if experiment else "0"], max_results=1)
        # Only a write shows the right to write. These change nothing that is read.
        if experiment:
            client.set_experiment_tag(experiment.experiment_id, "bertoxic.registry", "yes")
        if model:
            client.set_registered_model_tag(name, "bertoxic.registry", "yes")


@contextmanager
def _explaining(code: str, message: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code == code:
            raise BertoxicError(message) from None
        raise


def _experiment(client: MlflowClient, name: str) -> str:
    """A server grants rights by experiment, so there each model has its own."""
    return f"{EXPERIMENT}/{name}" if is_remote(client.tracking_uri) else EXPERIMENT


def _start_history(client: MlflowClient, name: str, *, model_exists: bool) -> None:
    run = client.create_run(
        experiment_id(client, _experiment(client, name)), run_name=f"history of {name}"
    ).info
    client.set_terminated(run.run_id)
    if model_exists:
        client.set_registered_model_tag(name, HISTORY_RUN_TAG, run.run_id)
        return
    description = (
        f"Marks the toxic words in a comment. Load `models:/{name}@{CHAMPION}`. "
        f"[Every move of that alias](#/experiments/{run.experiment_id}/runs/{run.run_id}) is on record."
    )
    try:
        # A name is unique and its tags are written with it, so of two first registrations one run wins.
        client.create_registered_model(name, {HISTORY_RUN_TAG: run.run_id}, description)
    except MlflowException:
        model = find_model(client, name)
        if model is None:
            raise
        if model.tags.get(HISTORY_RUN_TAG) != run.run_id:
            client.delete_run(run.run_id)


def _get_run(client: MlflowClient, name: str, run_id: str) -> Run:
    try:
        return client.get_run(run_id)
    except MlflowException as error:
        if not is_missing(error):
            raise
        raise BertoxicError(
            f"The run that held the history of '{name}' is gone from MLflow. "
            f"Remove the model's tag {HISTORY_RUN_TAG} to start a new history."
        ) from None


def _key(number: int) -> str:
    return f"step.{number:06d}"
