"""Kill searches at random moments, on a disk and on S3, and check that nothing is lost or doubled.

    python -m benchmarks.soak FOLDER [--kills 100] [--seed 0] [--minutes M]

Run it again with the same FOLDER to go on. It needs the tests' SeaweedFS (`.ci/install-services`).
To keep a kill cheap, the encoder is tiny, one Ray cluster outlives the drivers, and each driver is forked
from a process that has done its imports. The seed fixes the plan; where a kill lands also depends on timing.
"""

import argparse
import json
import math
import multiprocessing
import os
import secrets
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from random import Random
from typing import Any, get_args

import psutil

from search import registry
from search.cli import main as bertoxic
from search.store.search import Search, Stage
from search.store.storage import Storage
from tests.encoders import make_encoder
from tests.search.searches import assert_mirrored, write_space
from tests.services import ray_nodes, seaweedfs_server
from tests.startup import sitecustomize

PLACES = ["starting", *get_args(Stage)]
# A search is killed once for each of these, as soon as it has got that far and has made some more progress.
TARGETS = ["starting", *4 * ["searching"], "confirming", "voting", "measuring", *4 * ["registering"]]
TRIALS = 4
PATIENCE_SECONDS = 200
PRELOADED = [
    *(f"search.{name}" for name in ("api", "cli.progress", "registry.promotion", "registry.registration")),
    *("search.report.page", "tests.encoders", "tests.search.searches", "tests.services"),
    "transformers.models.bert.modeling_bert",
]


@dataclass
class State:
    """All that a later piece of the soak needs."""

    seed: int
    search: int = 0
    turn: int = 0
    ended: dict[str, Any] = field(default_factory=dict)
    """The present search's runs, each as it was first seen to have ended."""
    kills: list[dict[str, str]] = field(default_factory=list)
    runs: int = 0


@dataclass
class Soak:
    folder: Path
    state: State
    address: str

    @property
    def name(self) -> str:
        return f"soak-{self.state.search}"

    @property
    def storage(self) -> str:
        return "s3://bertoxic/searches" if self.state.search % 2 else str(self.folder / "home" / "searches")

    def look(self) -> Search | None:
        """The search as it is stored. Fails if it cannot be read, or if an ended run has changed or gone."""
        folder = Storage(self.storage) / self.name
        search = Search.read(folder) if (folder / "search.json").exists() else None
        runs = search.runs.values() if search else []
        ended = {run.id: [run.state, run.started, run.ended, run.dev_f1] for run in runs if run.ended}
        assert ended == ended | self.state.ended, f"{self.name} had {self.state.ended}, and has {ended}"
        self.state.ended = ended
        return search

    def take_turn(self, may_kill: bool) -> None:
        """Start a driver, and kill it or see it finish."""
        state, before = self.state, self.look()
        random = Random(f"{state.seed} {state.search} {state.turn}")
        target = TARGETS[state.turn] if may_kill and state.turn < len(TARGETS) else None
        command = ["resume", self.name] if before else self._first_command()
        command += ["--storage", self.storage, "--address", self.address]
        log = self.folder / "logs" / f"{self.name}-{state.turn}.log"
        driver = multiprocessing.Process(target=drive, args=(command, dict(os.environ), log))
        driver.start()
        try:
            if target:
                self._await_moment(driver, target, progress(before), random)
            how = random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
            was_killed = bool(target) and kill(driver, how)
            driver.join(PATIENCE_SECONDS)
        finally:
            status = driver.exitcode
            driver.kill()
        assert status == 0 or (was_killed and status is not None), f"Exit status {status}: see {log}"
        search = self.look()
        state.turn += 1
        if status == 0:
            self._check_end(search)
        else:
            storage = "S3" if "://" in self.storage else "disk"
            state.kills.append({"storage": storage, "stage": progress(search)[0], "signal": how.name})
            print(len(state.kills), self.name, *state.kills[-1].values(), flush=True)

    def _await_moment(
        self, driver: multiprocessing.Process, target: str, last: tuple, random: Random
    ) -> None:
        # The records change often in training, and hardly at all at the start and in the closing work.
        changes, longest = {"starting": (0, 3.0), "registering": (0, 6.0)}.get(
            target, (random.randint(2, 6), 0.2)
        )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while driver.is_alive():
            now = progress(self.look())
            if PLACES.index(now[0]) >= PLACES.index(target):
                changes -= now != last
                if changes <= 0 or now[0] in {"registering", "finished"}:
                    break
            assert time.monotonic() < deadline, f"{self.name} does not get on."
            last = now
            time.sleep(0.1)
        driver.join(random.uniform(0, longest))

    def _first_command(self) -> list[str]:
        keys = {
            "data.train": "sample:train",
            "model.encoder": str(self.folder / "encoder"),
            "train.learning_rate": {"log_uniform": [3e-3, 1e-2]},
            "train.epochs": 2,
            "train.reports_per_epoch": 2,
            "train.precision": "fp32",
        }
        space = write_space(
            self.folder,
            keys,
            registry_name=self.name,
            budget={"trials": TRIALS},
            resources={"max_concurrent": 1, "cpus_per_trial": 1},
            confirm={"finalists": 1, "seeds": 1},
            vote=2,
            ablate=True,
        )
        return ["search", str(space), "--name", self.name]

    def _check_end(self, search: Search | None) -> None:
        assert search and search.record.is_finished and search.record.winner
        assert len(search.runs_for("trial")) == TRIALS and not search.failure_causes(), (
            search.failure_causes()
        )
        assert (search.folder / "models" / search.record.winner.weights / "detector.json").exists()
        assert_mirrored(search)
        assert len(registry.versions(self.name)) == len(registry.history(self.name)) == 1
        assert not list((self.folder / "home" / "searches").rglob("*.draft"))
        state = self.state
        state.search, state.turn, state.ended, state.runs = (
            state.search + 1,
            0,
            {},
            state.runs + len(search.runs),
        )


def progress(search: Search | None) -> tuple:
    if search is None:
        return ("starting",)
    return search.record.stage, [(len(run.reports), run.state) for run in search.runs.values()]


def drive(command: list[str], variables: dict[str, str], log: Path) -> None:
    os.environ.update(variables)
    with log.open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    sys.argv = ["bertoxic", *command]
    bertoxic()


def kill(driver: multiprocessing.Process, how: signal.Signals) -> bool:
    """Whether it was still running. `kill -9` also takes the gate's check of the model, its only child."""
    with suppress(psutil.NoSuchProcess):
        if driver.is_alive():
            process = psutil.Process(driver.pid)
            for each in [process, *(process.children() if how == signal.SIGKILL else [])]:
                with suppress(psutil.NoSuchProcess):
                    each.send_signal(how)
            return True
    return False


def run(folder: Path, kills: int, seed: int, minutes: float) -> State:
    deadline, file = time.monotonic() + 60 * minutes, Storage(str(folder / "state.json"))
    state = State(**json.loads(file.read())) if file.exists() else State(seed)
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    if not (folder / "encoder").exists():
        make_encoder("bert", folder / "encoder")
    for inherited in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "RAY_ADDRESS"):
        os.environ.pop(inherited, None)
    os.environ.update(
        BERTOXIC_HOME=str(folder / "home"),
        BERTOXIC_CHECKPOINT_SECONDS="0",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        PYTHONPATH=os.pathsep.join(
            [str(Path(sitecustomize.__file__).parent), str(Path(__file__).parents[1])]
        ),
    )
    multiprocessing.set_start_method("forkserver", force=True)
    multiprocessing.set_forkserver_preload(PRELOADED)
    with seaweedfs_server(folder) as (s3, _), ray_nodes(folder / "ray", [{"num_cpus": 1}], s3) as cluster:
        os.environ.update(s3 | cluster.env)
        soak = Soak(folder, state, cluster.address)
        while (len(state.kills) < kills or state.turn) and time.monotonic() < deadline:
            soak.take_turn(may_kill=len(state.kills) < kills)
            file.write(json.dumps(asdict(state)).encode())
    return state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=math.inf, help="Start no driver after this long.")
    options = parser.parse_args()
    state = run(options.folder.resolve(), options.kills, options.seed, options.minutes)
    print(f"{len(state.kills)} kills. {state.search} searches with {state.runs} runs have ended whole.")
    for aspect in ("storage", "signal", "stage"):
        print(dict(Counter(each[aspect] for each in state.kills)))
    if len(state.kills) < options.kills or state.turn:
        print("Run this again to go on.")


if __name__ == "__main__":
    main()
