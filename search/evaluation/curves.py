"""Token-level precision and recall: at every threshold, and as the decoder marks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

CURVE_POINTS = 200


@dataclass(frozen=True)
class Curve:
    thresholds: list[float]
    precision: list[float]
    recall: list[float]
    average_precision: float

    @classmethod
    def of(cls, probabilities: NDArray[np.float32], toxic: NDArray[np.bool_]) -> Self | None:
        """None without a toxic token, since recall then has no meaning."""
        if not toxic.any():
            return None
        order = np.argsort(-probabilities)
        ranked = probabilities[order].astype(float)
        # No threshold parts tokens of equal probability.
        cuts = np.flatnonzero(np.diff(ranked, append=-1))
        hits = np.cumsum(toxic[order])[cuts]
        precision, recall = hits / (cuts + 1), hits / hits[-1]
        kept = np.unique(np.searchsorted(recall, np.linspace(0, 1, CURVE_POINTS)))
        thresholds, precisions, recalls = (
            np.stack([ranked[cuts], precision, recall])[:, kept].round(4).tolist()
        )
        return cls(thresholds, precisions, recalls, float(np.diff(recall, prepend=0) @ precision))


@dataclass(frozen=True)
class Confusion:
    found: int
    missed: int
    wrongly_marked: int
    rightly_left: int

    @classmethod
    def of(cls, marked: NDArray[np.bool_], toxic: NDArray[np.bool_]) -> Self:
        cells = (marked & toxic, ~marked & toxic, marked & ~toxic, ~marked & ~toxic)
        return cls(*(int(cell.sum()) for cell in cells))

    @property
    def precision(self) -> float | None:
        return self.found / marked if (marked := self.found + self.wrongly_marked) else None

    @property
    def recall(self) -> float | None:
        return self.found / toxic if (toxic := self.found + self.missed) else None
