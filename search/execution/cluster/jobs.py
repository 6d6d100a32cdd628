"""Searches as Ray Jobs, which outlive the terminal that sent them."""

import logging
import os
import secrets
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobSubmissionClient

from bertoxic.core.errors import BertoxicError
from search.common.environment import NO_TELEMETRY, environment
from search.store.tags import SEARCH_TAG, check_search_name

if TYPE_CHECKING:
    from search.execution.cluster.orders import Order

DEFAULT_ADDRESS = "http://127.0.0.1:8265"
# Ray gives this to a shell, so all that varies travels in files. `exec` leaves no shell to take the signals.
# The job would inherit the one thread of Ray's supervisor, and register its winner on one core.
ENTRYPOINT = "exec env -u OMP_NUM_THREADS python -m search.cli.job_main"
# Ray would kill a stopped driver after 3 seconds, before it has closed its runs in MLflow.
STOP_SECONDS = 60
POLL_SECONDS = 1
_JOB_SETTINGS = {"RAY_JOB_STOP_WAIT_TIME_S": str(STOP_SECONDS), "RAY_COLOR_PREFIX": "0"}


class Jobs:
    """The Jobs API of one cluster."""

    def __init__(self, address: str | None) -> None:
        known = [os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")]
        self.address = address or next(filter(_is_http, known), DEFAULT_ADDRESS)
        if not _is_http(self.address):
            raise BertoxicError(
                f"--address names the Jobs API here, such as {DEFAULT_ADDRESS}, not '{self.address}'."
            )
        logging.getLogger("ray").setLevel(logging.ERROR)
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
        # Ray lets the environment overrule its argument.
        with self._explained(), environment({"RAY_API_SERVER_ADDRESS": self.address}):
            self._client = JobSubmissionClient(self.address)

    def submit(self, order: "Order", variables: Mapping[str, str]) -> str:
        """The new job's id. Whoever holds the cluster's token can read `variables`."""
        if self.running(order.name):
            raise BertoxicError(
                f"A job for '{order.name}' is running. Follow it with `bertoxic logs {order.name}`."
            )
        settings = NO_TELEMETRY | _JOB_SETTINGS | dict(variables)
        with tempfile.TemporaryDirectory(prefix="bertoxic-job-") as folder, self._explained():
            order.write(Path(folder))
            return self._client.submit_job(
                entrypoint=ENTRYPOINT,
                submission_id=f"{order.name}-{secrets.token_hex(4)}",
                runtime_env={"working_dir": folder, "env_vars": settings},
                metadata={SEARCH_TAG: order.name},
            )

    def running(self, name: str) -> str | None:
        return next((job.submission_id for job in self._of(name) if not job.status.is_terminal()), None)

    def latest(self, name: str) -> str:
        jobs = self._of(name)
        if not jobs:
            raise BertoxicError(
                f"No job for '{name}' was sent to {self.address}. `bertoxic status` lists the searches."
            )
        return str(jobs[0].submission_id)

    def follow(self, job_id: str) -> Iterator[str]:
        """Every line that the job has printed, then each new one until it ends."""
        shown, ended = 0, False
        while not ended:
            ended = self.details(job_id).status.is_terminal()
            with self._explained():
                log = self._client.get_job_logs(job_id)
            whole = len(log) if ended else log.rfind("\n") + 1
            yield from log[shown:whole].splitlines()
            shown = max(shown, whole)
            time.sleep(0 if ended else POLL_SECONDS)

    def details(self, job_id: str) -> JobDetails:
        with self._explained():
            return self._client.get_job_info(job_id)

    def stop(self, job_id: str) -> None:
        """Returns when the job has ended."""
        with self._explained():
            self._client.stop_job(job_id)
        while not self.details(job_id).status.is_terminal():
            time.sleep(POLL_SECONDS)

    def _of(self, name: str) -> list[JobDetails]:
        """Newest first."""
        check_search_name(name)
        with self._explained():
            jobs = [job for job in self._client.list_jobs() if job.submission_id and job.metadata]
        mine = [job for job in jobs if (job.metadata or {}).get(SEARCH_TAG) == name]
        return sorted(mine, key=lambda job: -(job.start_time or 0))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except AuthenticationError as error:
            cause = "refuses this token" if "Authentication failed" in str(error) else "needs its token"
            raise BertoxicError(
                f"The Ray cluster at {self.address} {cause}. Set RAY_AUTH_TOKEN to what `ray get-auth-token` "
                "prints on its head, or RAY_AUTH_MODE=disabled if the cluster has no token."
            ) from None
        except (OSError, RuntimeError) as error:
            raise BertoxicError(
                f"Ray's Jobs API at {self.address} cannot be used: {str(error).strip().rstrip('.')}. "
                "Give --address, or open the tunnel with `ray dashboard ray_cluster.yaml`."
            ) from None


def _is_http(address: str) -> bool:
    return address.startswith(("http://", "https://"))
