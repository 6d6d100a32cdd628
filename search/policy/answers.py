"""Did it help? One answer for each technique that a search varied, from the runs that make pairs."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bertoxic.metrics.estimates import Estimate, SeedNoise
from search.policy.baseline import baseline_trial
from search.policy.techniques import Pair, Technique, ablations_of, fingerprint, pairs_of, varied_techniques
from search.space.distributions import show
from search.store.runs import Run
from search.store.search import Search

# Fewer pairs say too little of their own spread, so it is taken from all the recipes that were repeated.
PAIRS_WITH_OWN_SPREAD = 4
# On fewer, a pair of runs cannot tell even a difference of 0.03 from none.
MIN_PAIRED_POSTS = 200
SIGNED = "+z.3f"

Reading = Literal["helped", "hurt", "made no clear difference", "was not measured"]


@dataclass(frozen=True)
class Answer:
    technique: str
    effect: Estimate | None = None
    """The F1 with it, minus that without."""
    pairs: int = 0
    setting: str = ""
    """How it was set, where that is the same in all pairs."""
    remark: str = ""
    """What qualifies the effect, or why there is none."""
    f1_name: str = "dev F1"

    @property
    def reading(self) -> Reading:
        if self.effect is None:
            return "was not measured"
        if self.effect.includes_zero:
            return "made no clear difference"
        return "helped" if self.effect.mean > 0 else "hurt"

    @property
    def evidence(self) -> str:
        if (effect := self.effect) is None:
            return self.remark
        pairs = f"{self.pairs} pair{'s' * (self.pairs > 1)} of runs"
        if effect.includes_zero:
            # Rounded outwards, so that the claim holds, and is never one of zero.
            gain, loss = (max(np.ceil(1000 * end), 1) / 1000 for end in (effect.high, -effect.low))
            found = f"from {pairs}, which rules out a gain over {gain:.3f} and a loss over {loss:.3f}"
        else:
            found = f"({effect.in_words(SIGNED)}) from {pairs}"
        return f"{effect.mean:{SIGNED}} {self.f1_name} {found}. {self.remark}".rstrip()

    def __str__(self) -> str:
        setting = f" ({self.setting})" if self.setting else ""
        return f"{self.technique}{setting} {self.reading}: {self.evidence}"


def answers(search: Search) -> list[Answer]:
    whole = [run for run in list(search.runs.values()) if run.is_whole and run.kind != "vote"]
    found = [_answer(search, technique, whole) for technique in varied_techniques(search.space)]
    if search.space.settings.ablate and (winner := search.record.winner):
        own = [run for run in whole if run.of == winner.trial]
        for change in ablations_of(search.space, search.runs[winner.trial].recipe):
            found.append(replace(_answer(search, change, own), setting="an ablation of the winner"))
    return [replace(answer, f1_name=search.f1_name) for answer in found]


def can_be_paired(search: Search) -> bool:
    """Whether the search trains the pairs that it lacks. Only cheap ones are trained unasked."""
    baseline = None if search.space.grid else baseline_trial(search)
    is_cheap = baseline and baseline.variant.is_cheap and search.space.settings.confirm.seeds
    return bool(is_cheap and _posts(search) >= MIN_PAIRED_POSTS)


def _posts(search: Search) -> int:
    splits = search.inputs.splits
    return len(splits.train if search.space.base.data.folds else splits.dev)


def _f1s(search: Search, run: Run) -> NDArray[np.float64]:
    assert run.outcome
    f1s = np.array(run.outcome.record.folds_f1_per_post or run.outcome.record.dev_f1_per_post)
    return f1s * search.weights if search.is_balanced else f1s


def _answer(search: Search, technique: Technique, whole: list[Run]) -> Answer:
    pairs, remarks = pairs_of(technique, whole), []
    if not pairs:
        pairs, others = _nearest_listed(search, technique, whole)
        remarks = [f"That includes its other changes, to {' and '.join(others)}."]
    if not pairs:
        return Answer(technique.name, remark=_why_not(search, technique))
    # Runs that share a partner share its luck, so they count as one.
    by_partner = defaultdict(list)
    for on, off in pairs:
        by_partner[off.id].append(_f1s(search, on) - _f1s(search, off))
    rows = np.array([np.mean(differences, axis=0) for differences in by_partner.values()])
    if len(rows) >= PAIRS_WITH_OWN_SPREAD:
        effect = Estimate.of_effect(rows)
    elif noise := _seed_noise(search, whole, pairs[0].off):
        effect = Estimate.of_effect(rows, noise.between_two())
    else:
        effect = Estimate.of_gap(rows.mean(axis=0).tolist(), [0] * rows.shape[1])
        remarks.append("No recipe ran twice, so this leaves out the noise between seeds.")
    if not effect.has_interval:
        return Answer(technique.name, remark=f"the dev set's {effect.ends()}.")
    answer = Answer(technique.name, effect.widened(), len(pairs), _setting(search, technique, pairs))
    return replace(answer, remark=" ".join([*remarks, *_broken_bounds(pairs)]))


def _seed_noise(search: Search, whole: list[Run], like: Run) -> SeedNoise | None:
    repeats: dict[str, dict[int, NDArray[np.float64]]] = defaultdict(dict)
    for run in whole:
        if run.recipe["model.kind"] == like.recipe["model.kind"]:
            repeats[fingerprint(run.recipe, "train.seed")][run.recipe["train.seed"]] = _f1s(search, run)
    return SeedNoise.pooled([np.array(list(by_seed.values())) for by_seed in repeats.values()])


def _nearest_listed(search: Search, technique: Technique, whole: list[Run]) -> tuple[list[Pair], list[str]]:
    """A listed recipe may bring settings of its own along. It is then held to the baseline as it stands."""
    plain = search.space.baseline
    if not search.space.grid or plain.get(technique.key) != technique.off:
        return [], []
    same = fingerprint(plain, "train.seed")
    partners = {
        run.recipe["train.seed"]: run for run in whole if fingerprint(run.recipe, "train.seed") == same
    }
    by_others = defaultdict(list)
    for run in whole:
        if technique.is_on(run.recipe) and (partner := partners.get(run.recipe["train.seed"])):
            shared = (key for key in search.space.axes if key in run.recipe and key in partner.recipe)
            others = [
                key for key in shared if key != technique.key and run.recipe[key] != partner.recipe[key]
            ]
            by_others[tuple(others)].append(Pair(run, partner))
    fewest = min(filter(None, by_others), key=len, default=None)
    return (by_others[fewest], list(fewest)) if fewest else ([], [])


def _setting(search: Search, technique: Technique, pairs: list[Pair]) -> str:
    if technique.options:
        return ""
    settings = set()
    for on, _ in pairs:
        own = technique.own_keys(on.recipe).items()
        drawn = {key: value for key, value in own if key in search.space.axes and value is not True}
        settings.add(
            ", ".join(
                show(value) if key == technique.key else f"{key.partition('.')[2]} {show(value)}"
                for key, value in drawn.items()
            )
        )
    return settings.pop() if len(settings) == 1 else f"{len(settings)} settings"


def _broken_bounds(pairs: list[Pair]) -> list[str]:
    """F1 alone would favour the side that marks too much."""
    return [
        f"{side} it, a run broke a bound: {' and '.join(sorted(broken))}."
        for side, runs in (("With", [on for on, _ in pairs]), ("Without", [off for _, off in pairs]))
        if (broken := {run.broken_bound for run in runs if run.broken_bound})
    ]


def _why_not(search: Search, technique: Technique) -> str:
    settings = search.space.settings
    if not search.record.is_trained:
        return "no two runs differ in it alone so far."
    if unfinished := pairs_of(technique, search.runs.values()):
        run = next(run for run in unfinished[-1] if not run.is_whole)
        ending = "failed" if run.error else "was cut short" if run.was_cut_short else "was pruned"
        return f"{run.id}, which would have made a pair, {ending}."
    if search.space.grid:
        return "no two listed recipes that differ in it alone have finished."
    if _posts(search) < MIN_PAIRED_POSTS and not settings.ablate:
        return f"{_posts(search)} posts are too few to tell."
    if settings.budget.time and (can_be_paired(search) or settings.ablate):
        return "the time budget left no room for a pair of runs."
    advice = "" if settings.ablate else " To train such pairs, search with `--set ablate=true`."
    return f"no two runs differ in it alone.{advice}"
