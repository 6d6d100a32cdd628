"""How often a challenger is promoted, by how much better it really is. See docs/benchmarks.md.

    python -m benchmarks.simulations.gate             simulate, with the noise in selection_noise.csv
    python -m benchmarks.simulations.gate --measure   first write it again, from six small detectors

A round is two searches, the champion's and the challenger's, each through `choose_winner`, and then the gate.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from bertoxic.core.spans import Post
from search.registry.gate.candidates import PairedScores
from search.registry.gate.decision import judge
from search.selection.finalists import Finalist, choose_winner
from search.space.settings import Gate

NOISE_FILE = Path(__file__).with_name("selection_noise.csv")
COMMON_KEYS = {
    "model.encoder": "google/bert_uncased_L-2_H-128_A-2",
    "train.learning_rate": 3e-4,
    "train.max_tokens": 400_000,
}
RECIPES = {
    "plain": {},
    "eda": {"eda.operations": ["rs", "rd"], "eda.alpha": 0.1},
    "multi_task": {"model.ensemble": "multi_task", "hatexplain.filter": "toxic_only"},
}
SEEDS = 2

TRIALS, FINALISTS, FRESH_SEEDS, MARGIN = 24, 3, 3, 0.003
DEV_POSTS, HOLDOUT_POSTS = 690, 776
# A number of harmless posts, and the share of them that the champion marks.
WIKIPEDIA, BUNDLED = (2000, 0.03), (220, 0.08)
# Of the false alarms of the model that has fewer, the share that the other raises too. It is assumed.
SHARED_ALARMS = 0.5
# The challenger's lead in F1, its false alarms and its speed as multiples of the champion's.
CHALLENGERS = {
    "equal": (0, 1, 1),
    "F1 +0.01": (0.01, 1, 1),
    "F1 +0.03": (0.03, 1, 1),
    "half the false alarms": (0, 0.5, 1),
    "twice as fast": (0, 1, 2),
    "half the false alarms, F1 -0.02": (-0.02, 0.5, 1),
    "twice as fast, F1 -0.03": (-0.03, 1, 2),
    "F1 +0.03, twice the false alarms": (0.03, 2, 1),
}


def measure() -> None:
    """Write the F1 of really trained detectors on each dev and holdout post."""
    from bertoxic import Recipe, train
    from bertoxic.data.splits import load_splits
    from bertoxic.metrics.span_scores import f1_per_post

    splits = load_splits(Recipe().data)
    posts, columns = splits.dev + splits.holdout, {}
    for index, (name, keys) in enumerate(RECIPES.items()):
        for seed in range(index * SEEDS, (index + 1) * SEEDS):
            detector = train(Recipe.from_keys(COMMON_KEYS | keys | {"train.seed": seed}))
            columns[f"{name} {seed}"] = f1_per_post(detector.predict(post.text for post in posts), posts)
    np.savetxt(NOISE_FILE, np.transpose(list(columns.values())), "%.3g", ",", header=",".join(columns))


class Noise:
    """Draws scores that scatter from post to post as those of the measured detectors do."""

    def __init__(self) -> None:
        self.f1 = np.loadtxt(NOISE_FILE, delimiter=",").T.reshape(len(RECIPES), SEEDS, -1)
        of_recipe = self.f1.mean(axis=1)
        by_seed = (self.f1 - of_recipe[:, None]).reshape(-1, self.posts)
        by_recipe = of_recipe - of_recipe.mean(axis=0)
        # Residuals around the mean of a few detectors are too small, and a recipe's holds its seeds' noise.
        seed_variance = by_seed.var() * SEEDS / (SEEDS - 1)
        recipe_variance = max(by_recipe.var() * len(RECIPES) / (len(RECIPES) - 1) - seed_variance / SEEDS, 0)
        self._by_seed = _scaled(by_seed, seed_variance)
        self._by_recipe = _scaled(by_recipe, recipe_variance)
        between_seeds = self.f1.mean(axis=2).var(axis=1, ddof=1).mean()
        self.seed_spread = float(np.sqrt(max(between_seeds - seed_variance / self.posts, 0)))
        """The standard deviation of a run's true F1, which is what the sample of posts does not explain."""

    @property
    def posts(self) -> int:
        return self.f1.shape[2]

    def paired_error(self, posts: int) -> float:
        """The standard error of the difference between two recipes' detectors."""
        variances = [(a[:, None] - b).var(axis=2).mean() for a, b in combinations(self.f1, 2)]
        return float(np.sqrt(np.mean(variances) / posts))

    def dev_luck(self, rng: np.random.Generator, dev: np.ndarray, recipes: int, runs: int) -> np.ndarray:
        """What these dev posts add to the true F1 of each run of each recipe."""
        shared = self._by_recipe[rng.integers(len(self._by_recipe), size=(recipes, 1, len(dev))), dev]
        own = self._by_seed[rng.integers(len(self._by_seed), size=(recipes, runs, len(dev))), dev]
        return (shared + own).mean(axis=2)

    def holdout_f1(self, rng: np.random.Generator, lead: float) -> np.ndarray:
        """Per-post F1 of a challenger, truly better by `lead`, and of a champion."""
        posts = rng.integers(self.posts, size=HOLDOUT_POSTS)
        # On each post they are two real detectors of different recipes, in random order: equally good.
        recipes = rng.random((len(RECIPES), HOLDOUT_POSTS)).argsort(axis=0)[:2]
        scores = self.f1[recipes, rng.integers(SEEDS, size=recipes.shape), posts]
        # The worse one misses some more posts altogether, which is the noisiest way to be worse.
        scores[int(lead > 0), rng.random(HOLDOUT_POSTS) < abs(lead) / self.f1.mean()] = 0
        return scores


@dataclass(frozen=True)
class Search:
    best_trial_dev_f1: float
    winner_true_f1: float


def run_search(
    rng: np.random.Generator, noise: Noise, dev: np.ndarray, level: float, spread: float
) -> Search:
    """Column 0 is each recipe's trial; the others are its fresh seeds, used if it is a finalist."""
    true_f1 = rng.normal(level, spread, (TRIALS, 1 + FRESH_SEEDS))
    dev_f1 = true_f1 + noise.dev_luck(rng, dev, *true_f1.shape)
    top = np.argsort(-dev_f1[:, 0])[:FINALISTS]
    finalists = [Finalist(str(trial), dev_f1[trial, 1:].tolist(), int(rng.integers(1, 3))) for trial in top]
    winner = int(choose_winner(finalists, MARGIN).trial)
    return Search(dev_f1[:, 0].max(), true_f1[winner, dev_f1[winner].argmax()])


def simulate(noise: Noise, lead: float, spread: float, rounds: int, seed: int = 0) -> dict[str, float]:
    """Shares of the rounds, when the challenger's recipes are better by `lead` than the champion's."""
    rng = np.random.default_rng(seed)
    counts: Counter[str] = Counter()
    for _ in range(rounds):
        dev = rng.integers(noise.posts, size=DEV_POSTS)
        challenger, champion = (run_search(rng, noise, dev, level, spread) for level in (lead, 0))
        true_lead = challenger.winner_true_f1 - champion.winner_true_f1
        promoted = passes(rng, noise, (true_lead, 1, 1), WIKIPEDIA)
        counts["gate"] += promoted
        counts["gate, though no better"] += bool(promoted and true_lead <= 0)
        counts["highest dev score"] += bool(challenger.best_trial_dev_f1 > champion.best_trial_dev_f1)
    return {rule: count / rounds for rule, count in counts.items()}


def passes(
    rng: np.random.Generator,
    noise: Noise,
    challenger: tuple[float, float, float],
    harmless: tuple[int, float],
) -> bool:
    """One gate, on a fresh sample of holdout and harmless posts. The timing is taken to be right."""
    (lead, alarms, speedup), (posts, theirs) = challenger, harmless
    mine = alarms * theirs
    both = SHARED_ALARMS * min(mine, theirs)
    draws = rng.random(posts)
    marked = np.array([draws < mine, (mine - both <= draws) & (draws < mine - both + theirs)])
    samples = _sample(noise.holdout_f1(rng, lead)), _sample(1.0 - marked)
    return judge((2, 1), *samples, Gate(), lambda texts: speedup).passed


def pass_rate(
    noise: Noise,
    challenger: tuple[float, float, float],
    harmless: tuple[int, float],
    rounds: int,
    seed: int = 0,
) -> float:
    rng = np.random.default_rng(seed)
    return sum(passes(rng, noise, challenger, harmless) for _ in range(rounds)) / rounds


def _sample(f1: np.ndarray) -> list[PairedScores]:
    return [PairedScores("posts", [Post("")] * f1.shape[1], *f1.tolist())]


def _scaled(residuals: np.ndarray, variance: float) -> np.ndarray:
    return residuals * np.sqrt(variance / residuals.var())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--measure", action="store_true")
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.measure:
        measure()
    noise = Noise()
    print(f"{noise.posts} posts; F1 of the detectors: {noise.f1.mean(axis=2).round(4).tolist()}")
    print(f"Standard error of a paired difference on the holdout: {noise.paired_error(HOLDOUT_POSTS):.4f}")
    print(f"\nPromoted, by the challenger's weights, on {WIKIPEDIA[0]:,} and on {BUNDLED[0]} harmless posts:")
    for name, challenger in CHALLENGERS.items():
        rates = [
            pass_rate(noise, challenger, each, 4 * options.rounds, options.seed)
            for each in (WIKIPEDIA, BUNDLED)
        ]
        print(f"  {name:<34}" + "".join(f"{rate:8.1%}" for rate in rates))
    print(f"\nPromoted, by its recipes, if seeds move true F1 by {noise.seed_spread:.4f}, as measured:")
    for lead in (0, 0.01, 0.03):
        rates = simulate(noise, lead, noise.seed_spread, options.rounds, options.seed)
        print(f"  better by {lead:<4}  " + "   ".join(f"{rule} {rate:.1%}" for rule, rate in rates.items()))


if __name__ == "__main__":
    main()
