"""The ways in which a space draws a recipe key, and their translation to and from Optuna's parameters."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from bertoxic.core.errors import BertoxicError, did_you_mean
from bertoxic.recipe.config import is_option
from bertoxic.recipe.schema import Recipe

KINDS = ("choice", "uniform", "log_uniform", "int_uniform", "subset")


@dataclass(frozen=True)
class Axis(ABC):
    """One drawn key of a space."""

    key: str

    @abstractmethod
    def distributions(self) -> dict[str, BaseDistribution]:
        """The Optuna parameters that stand for this key."""

    @abstractmethod
    def value(self, params: Mapping[str, Any]) -> Any: ...

    @abstractmethod
    def params(self, value: Any) -> dict[str, Any] | None:
        """The inverse of `value`, or None for a value that this axis cannot draw."""

    @abstractmethod
    def extremes(self) -> list[Any]:
        """Values that between them ask for everything that any drawn value can."""

    def middle(self) -> Any:
        return self.extremes()[0]

    @abstractmethod
    def alternatives(self, value: Any) -> dict[str, Any]:
        """What an ablation tries in place of `value`, by a short description."""


@dataclass(frozen=True)
class Choice(Axis):
    options: list[Any]

    def distributions(self) -> dict[str, BaseDistribution]:
        return {self.key: CategoricalDistribution(self._choices)}

    def value(self, params: Mapping[str, Any]) -> Any:
        return self.options[self._choices.index(params[self.key])]

    def params(self, value: Any) -> dict[str, Any] | None:
        return {self.key: self._choices[self.options.index(value)]} if value in self.options else None

    @cached_property
    def _choices(self) -> list[Any]:
        # Optuna takes no lists as options.
        return [json.dumps(each) if isinstance(each, list) else each for each in self.options]

    def extremes(self) -> list[Any]:
        return self.options

    def alternatives(self, value: Any) -> dict[str, Any]:
        return {f"{self.key} = {show(option)}": option for option in self.options if option != value}


@dataclass(frozen=True)
class Range(Axis):
    distribution: FloatDistribution | IntDistribution

    def distributions(self) -> dict[str, BaseDistribution]:
        return {self.key: self.distribution}

    def value(self, params: Mapping[str, Any]) -> Any:
        drawn = params[self.key]
        if isinstance(self.distribution, IntDistribution):
            return drawn
        # Further digits tell no recipes apart, and clutter every table.
        return min(max(float(f"{drawn:.4g}"), self.distribution.low), self.distribution.high)

    def params(self, value: Any) -> dict[str, Any] | None:
        if value is None or not self.distribution.low <= value <= self.distribution.high:
            return None
        if isinstance(self.distribution, IntDistribution):
            return None if value % 1 else {self.key: int(value)}
        return {self.key: value}

    def extremes(self) -> list[Any]:
        return [self.distribution.low, self.distribution.high]

    def middle(self) -> Any:
        low, high = self.extremes()
        middle = (low * high) ** 0.5 if self.distribution.log else (low + high) / 2
        return self.value({self.key: type(low)(middle)})

    def alternatives(self, value: Any) -> dict[str, Any]:
        low, high = self.extremes()
        far_end = low if value > self.middle() else high
        return {f"{self.key} = {show(far_end)}": far_end}


@dataclass(frozen=True)
class Subset(Axis):
    members: list[Any]

    def distributions(self) -> dict[str, BaseDistribution]:
        # A switch per member, so that what one trial shows about a member carries over to other subsets.
        return {f"{self.key}.{member}": CategoricalDistribution([False, True]) for member in self.members}

    def value(self, params: Mapping[str, Any]) -> Any:
        return [member for member in self.members if params[f"{self.key}.{member}"]]

    def params(self, value: Any) -> dict[str, Any] | None:
        if not set(value) <= set(self.members):
            return None
        return {f"{self.key}.{member}": member in value for member in self.members}

    def extremes(self) -> list[Any]:
        return [[], self.members]

    def alternatives(self, value: Any) -> dict[str, Any]:
        return {
            f"{self.key} {'without' if flipped in value else 'with'} {flipped}": [
                member for member in self.members if (member in value) != (member == flipped)
            ]
            for flipped in self.members
        }


def parse_axis(key: str, spec: Mapping[Any, Any], checked: Callable[[Any], Any]) -> Axis:
    """`checked` returns a value as a recipe holds it, or raises if the key cannot have it."""
    if len(spec) != 1 or next(iter(spec)) not in KINDS:
        hint = did_you_mean(str(next(iter(spec), "")), KINDS) if len(spec) == 1 else ""
        raise BertoxicError(f"{key} takes a value or one of {', '.join(KINDS)}, not {dict(spec)}.{hint}")
    [(kind, values)] = spec.items()
    if not isinstance(values, list) or not values:
        raise BertoxicError(f"{key}: {kind} takes a list with something in it, not {values!r}.")
    if kind in {"choice", "subset"}:
        options = [checked(value if kind == "choice" else [value]) for value in values]
        if len({json.dumps(option) for option in options}) < len(options):
            raise BertoxicError(f"{key}: {kind} lists a value twice, in {values}. Keep one of them.")
        return Choice(key, options) if kind == "choice" else Subset(key, checked(values))
    bounds = [checked(value) for value in values]
    if len(bounds) != 2 or not all(type(bound) in {int, float} for bound in bounds) or bounds[0] >= bounds[1]:
        raise BertoxicError(f"{key}: {kind} takes [low, high], numbers with low under high, not {values}.")
    low, high = bounds
    if kind == "log_uniform" and low <= 0:
        raise BertoxicError(f"{key}: log_uniform cannot start at {low}. Start above 0, or use uniform.")
    # An option has no type that could say whether `uniform: [0, 1]` means whole numbers.
    if (isinstance(low, int) and not is_option(key)) or kind == "int_uniform":
        if low % 1 or high % 1:
            raise BertoxicError(f"{key}: int_uniform takes whole numbers, not {values}.")
        return Range(key, IntDistribution(int(low), int(high), log=kind == "log_uniform"))
    return Range(key, FloatDistribution(low, high, log=kind == "log_uniform"))


def value_of(recipe: Recipe, key: str) -> Any:
    """Also of a key that does not matter to this recipe. An option that is not set has None."""
    return recipe.all_keys().get(key)


def show(value: Any) -> str:
    """A recipe value as a table cell or an MLflow parameter."""
    if isinstance(value, list):
        return "+".join(map(str, value)) or "none"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def spanning_axis(key: str, values: Sequence[Any], axes: Sequence[Axis]) -> Axis:
    """One that holds all the `values` and the `axes` that several kinds of model have for this key."""
    options = list({json.dumps(value): value for value in values}.values())
    if axes and all(axis == axes[0] for axis in axes) and None not in map(axes[0].params, options):
        return axes[0]
    if any(isinstance(axis, Subset) for axis in axes):
        return Subset(key, list(dict.fromkeys(member for subset in options for member in subset)))
    if ranges := [axis.distribution for axis in axes if isinstance(axis, Range)]:
        numbers = [value for value in options if value is not None]
        log = all(each.log for each in ranges) and min(numbers) > 0
        return Range(key, type(ranges[0])(min(numbers), max(numbers), log=log))
    return Choice(key, options)
