"""A Rate in JSON and in a table."""

from dataclasses import asdict
from typing import Any

from bertoxic.metrics.rates import Rate


def rate_json(rate: Rate) -> dict[str, Any]:
    return {"share": rate.share, "interval": list(rate.interval), **asdict(rate)}


def rate_cells(rate: Rate) -> tuple[str, str, str]:
    low, high = rate.interval
    return f"{rate.posts:,}", f"{rate.share:.1%}", f"{low:.1%} to {high:.1%}"
