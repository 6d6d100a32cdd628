"""The part of a space file that says how to search."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, field_validator

from bertoxic.recipe.config import Settings
from search.common.names import NAME

SamplerName = Literal["tpe", "gp", "random", "balanced"]
PrunerName = Literal["median", "percentile", "successive_halving", "none"]
ObjectiveName = Literal["f1", "false_alarms", "speed"]

# A smaller ratio of speeds can come from the other work on a machine.
MIN_SPEEDUP = 1.25
# For the gate. Per-post F1 is mostly 0 or 1, and on fewer posts the t-test's error rate is wrong.
MIN_POSTS = 20

_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION_PART = r"(\d+(?:\.\d+)?) ?([dhms]) ?"


class Budget(Settings):
    trials: int = Field(24, ge=1, le=100_000)
    """The number of trials, as in `--trials`. A space with fewer recipes ends sooner."""
    time: str | None = None
    """A time for the whole search, such as `90s` or `1h30m`, as in `--time`."""

    @field_validator("time", mode="before")
    @classmethod
    def _is_duration(cls, time: Any) -> Any:
        if time is not None and not (re.fullmatch(f"({_DURATION_PART})+", str(time)) and _seconds(time)):
            raise ValueError("write a time with its unit, such as 90s, 30m, 2h or 1h30m")
        return time

    @property
    def seconds(self) -> float | None:
        return _seconds(self.time) if self.time else None


class Resources(Settings):
    cpus_per_trial: Annotated[int, Field(ge=1)] | Literal["auto"] = "auto"
    """`auto` gives one core, or more when the trials or the memory are too few to fill the cores."""
    gpus_per_trial: Annotated[float, Field(ge=0)] | Literal["auto"] = "auto"
    """A share of a GPU, or a number of GPUs. `auto` puts as many trials on a GPU as keep it busy."""
    max_concurrent: int | None = Field(None, ge=1)
    """A limit on the trials that run at once."""

    @field_validator("gpus_per_trial")
    @classmethod
    def _share_or_whole(cls, gpus: float | str) -> float | str:
        if not isinstance(gpus, str) and gpus > 1 and gpus % 1:
            raise ValueError("give a share of one GPU, or a whole number of GPUs")
        return gpus


class Confirm(Settings):
    finalists: int = Field(3, ge=1)
    """How many of the best recipes are trained again."""
    seeds: int = Field(3, ge=0, le=100)
    """On how many fresh seeds each is trained. With 0, the best trial wins as it is."""
    margin: float = Field(0.003, ge=0, le=1)
    """Among the finalists within this of the best mean F1, the cheapest wins."""


class Gate(Settings):
    confidence: float = Field(0.95, ge=0.5, lt=1)
    """How sure the one-sided tests against the champion must be."""
    f1_margin: float = Field(0.02, ge=0, le=1)
    """How much F1 a challenger may lose."""
    false_alarm_margin: float | None = Field(None, ge=0, le=1)
    """By what share of the harmless posts its false alarms may rise. Unset: 0.02, and more on few posts."""
    recall_margin: float | None = Field(None, ge=0, le=1)
    """By what share of the toxic posts its recall may fall. Unset: 0.05, and up to 0.1 on few posts."""
    speedup: float = Field(1.5, ge=MIN_SPEEDUP)
    """How many times as fast it must be, to win by speed."""
    cases: str | None = Field(None, min_length=1)
    """A file of labelled posts that a champion must get right, every one. Unset: those of the name."""
    posts: str | None = Field(None, min_length=1)
    """A file of labelled posts for the gate to judge on, in place of the holdouts."""


class SearchSettings(Settings):
    registry_name: str = "bertoxic"
    """The name under which the winner is registered."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The seed of the sampler, and of every trial unless `train.seed` is set."""
    budget: Budget = Budget()
    resources: Resources = Resources()
    sampler: SamplerName = "tpe"
    """Optuna's sampler. `tpe` and `gp` open with a balanced design, and `balanced` keeps to that."""
    pruner: PrunerName = "median"
    """Optuna's pruner, which stops weak trials early."""
    objectives: tuple[ObjectiveName, ...] = ("f1",)
    """`f1`, with one or both of the others for a Pareto front."""
    min_posts_per_second: float | None = Field(None, gt=0)
    """A bound on the speed of prediction, for the winner and for a vote."""
    keep: Annotated[int, Field(ge=1)] | Literal["all"] = 3
    """How many of the best trials keep their weights. The finalists always keep theirs."""
    confirm: Confirm = Confirm()
    gate: Gate = Gate()
    ablate: bool = False
    """Whether the winner is trained again with one change at a time."""
    vote: int = Field(0, ge=0, le=20)
    """The most members of a vote that rivals the winner."""
    only: tuple[str, ...] = ()
    """The listed recipes to run, by name. Unset: all."""

    @property
    def prunes(self) -> bool:
        """A trial with a poor F1 may still be the fastest, so pruning needs F1 to be the only objective."""
        return self.pruner != "none" and len(self.objectives) == 1

    @field_validator("objectives")
    @classmethod
    def _begin_with_f1(cls, objectives: tuple[ObjectiveName, ...]) -> tuple[ObjectiveName, ...]:
        if "f1" not in objectives:
            raise ValueError("f1 must be one of them, as it picks the winner")
        return tuple(name for name in get_args(ObjectiveName) if name in objectives)

    @field_validator("vote")
    @classmethod
    def _is_a_crowd(cls, voters: int) -> int:
        if voters == 1:
            raise ValueError("a vote takes at least two models; 0 turns it off")
        return voters

    @field_validator("only", "objectives", mode="before")
    @classmethod
    def _as_names(cls, names: Any) -> Any:
        return [str(name) for name in (names if isinstance(names, list | tuple) else [names])]

    @field_validator("registry_name")
    @classmethod
    def _is_name(cls, name: str) -> str:
        if not NAME.fullmatch(name):
            raise ValueError("use up to 64 letters, digits, dots, dashes and underscores")
        return name


def _seconds(time: str) -> float:
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in re.findall(_DURATION_PART, time))
