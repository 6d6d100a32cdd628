"""A Rate in JSON and in a table."""

from dataclasses import asdict
from typing import Any

from bertoxic.metrics.post_scores import Precision
from bertoxic.metrics.rates import Rate, in_percent


def rate_json(rate: Rate) -> dict[str, Any]:
    return {"share": rate.share, "interval": list(rate.interval), **asdict(rate)}


def share_cell(figure: Rate | Precision | None) -> str:
    """With its 95% interval."""
    return f"{figure.share:.1%} ({in_percent(figure.interval)})" if figure else ""
