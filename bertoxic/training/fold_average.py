"""With folds, a fine-tuning is split in two, so that cross-validation adds little to its time.

Each fold's model gets half of the epochs. The final model goes on from the mean of their weights, which
stay close as they share a start (Wortsman et al. 2022), for the other half.
"""

from collections import Counter
from math import ceil

from torch import Tensor

from bertoxic.recipe.schema import Recipe


def halved(recipe: Recipe) -> Recipe:
    settings = recipe.train
    keys = {"train.epochs": settings.epochs / 2, "train.min_steps": settings.min_steps // 2}
    return recipe.replace(keys | {"train.max_tokens": settings.max_tokens and ceil(settings.max_tokens / 2)})


class FoldAverage(dict[str, dict[str, Tensor]]):
    """The mean weights of each network so far. They stay on the CPU."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, network: str, weights: dict[str, Tensor]) -> None:
        self._counts[network] += 1
        mean = self.setdefault(network, {})
        for name, value in weights.items():
            if name not in mean:
                mean[name] = value.to("cpu", copy=True)
            elif value.is_floating_point():
                mean[name].lerp_(value.cpu(), 1 / self._counts[network])
