"""The winner's figures in words, so that the summary, the parent run and the report say the same."""

from collections.abc import Sequence

from bertoxic.data.hashes import post_key
from bertoxic.data.splits import Splits, selection_posts
from bertoxic.data.templates import groups_of
from bertoxic.metrics.estimates import Estimate
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.span_scores import toxic_share
from bertoxic.recipe.data_settings import DataSettings
from search.store.runs import Run, fingerprint
from search.store.search import Search, Winner

BALANCED = (
    "Toxic posts are rare, so the runs are ranked by a balanced F1, which weights toxic and harmless posts "
    "equally. Marking nothing scores 0.5 in it."
)


def harmless_name(search: Search) -> str:
    return search.space.base.data.harmless_name(search.inputs.splits.harmless_source)


def tuning_rate(search: Search, run: Run) -> Rate:
    """The run's false alarms on the harmless posts that tuned its decoder."""
    assert run.outcome
    posts = len(search.inputs.splits.harmless_tuning)
    return Rate.of_share(run.outcome.record.false_alarms_tuning, posts, harmless_name(search))


def report_rate(search: Search, share: float) -> Rate:
    """A share of the harmless posts that steer nothing."""
    return Rate.of_share(share, len(search.inputs.splits.harmless_report), harmless_name(search))


def describe_tuning_posts(search: Search, runs: Sequence[Run]) -> str:
    """What to say once, beside a column of these runs' false alarms."""
    rates = [tuning_rate(search, run) for run in runs if run.outcome]
    reach = max((abs(end - rate.share) for rate in rates for end in rate.interval), default=0)
    return (
        f"False alarms are on the {len(search.inputs.splits.harmless_tuning):,} {harmless_name(search)} that "
        f"tuned each model. Their 95% intervals reach up to {100 * reach:.1f} points to either side."
    )


def empty_f1(search: Search) -> float:
    """The F1 of marking nothing: on the holdout, or if there is none, on the posts that chose the winner."""
    splits = search.inputs.splits
    return 1 - toxic_share(splits.holdout or selection_posts(splits, search.space.base.data))


def describe_winner(search: Search, winner: Winner) -> str:
    """Each figure of the winner is that of its registered weights, so those give it its name."""
    weights = search.runs[winner.weights]
    if weights.purpose == "vote":
        return f"The winner is {weights.id}, a vote led by {winner.trial}."
    retrained = "" if weights.id == winner.trial else f", the recipe of {winner.trial} on a fresh seed"
    return f"The winner is {weights.id}{retrained}."


def expected_f1(splits: Splits, data: DataSettings, f1s: Sequence[float]) -> Estimate:
    """From the F1 on each post of the holdout, or without one on each different post of the folds."""
    posts = splits.holdout or list(
        {post_key(post.text): post for post in selection_posts(splits, data)}.values()
    )
    return Estimate.of_f1(f1s, groups_of(posts) if len(posts) == len(f1s) else ())


def expectation(search: Search, winner: Winner) -> Estimate | None:
    f1s = winner.holdout_f1 or winner.folds_f1
    return expected_f1(search.inputs.splits, search.space.base.data, f1s) if f1s else None


def describe_expectation(search: Search, winner: Winner) -> str:
    nothing = f"Marking nothing scores {empty_f1(search):.3f}"
    if not (f1 := expectation(search, winner)):
        return f"No posts were held out, so expect less than its dev F1. {nothing} on dev."
    source = "by the folds that chose it" if winner.folds_f1 else "its score on the held-out posts"
    return f"Expect F1 {f1.mean:.3f} ({f1.in_words()}), {source}. {nothing} there."


def describe_caught(winner: Winner) -> str:
    return f"It catches {winner.caught}, with F1 {winner.toxic_f1:.3f} on them." if winner.caught else ""


def describe_false_alarms(search: Search, winner: Winner) -> str:
    if winner.false_alarms is None:
        return ""
    rate = report_rate(search, winner.false_alarms)
    return f"It marks {rate}, none of which tuned it. {describe_bound(search, winner)}".rstrip()


def describe_bound(search: Search, winner: Winner) -> str:
    """Of the figure that is shown, which can lie over a bound that the tuning posts kept."""
    bound = search.runs[winner.weights].recipe["decoder.max_false_alarms"]
    if bound is None or winner.false_alarms is None:
        return ""
    if winner.false_alarms <= bound:
        return f"That is within its bound of {bound:.1%}."
    posts = len(search.inputs.splits.harmless_tuning)
    return f"That is over its bound of {bound:.1%}, which it was fitted to on {posts:,} others."


def trials_left_out(search: Search) -> int:
    """Those for which the time budget left no time."""
    budget, trials = search.space.settings.budget, search.runs_for("trial")
    has_ended = budget.time and not search.record.is_searching and search.record.finalists
    tried = {fingerprint(run.recipe) for run in [*search.record.earlier, *trials]}
    return max(0, budget.trials - len(trials)) if has_ended and search.space.has_more_than(tried) else 0


def describe_left_out(search: Search) -> str:
    if not (left := trials_left_out(search)):
        return ""
    budget, more = search.space.settings.budget, f"give more time to `bertoxic resume {search.name} --time`."
    if families := search.space.families:
        tried = {run.recipe["model.kind"] for run in search.runs_for("trial") if run.completed}
        untried = " or ".join(kind for kind in families if kind not in tried)
        return (
            untried and f"No {untried} model fitted into the time budget of {budget.time}. To try one, {more}"
        )
    return (
        f"The time budget of {budget.time} left out {left:,} of the {budget.trials:,} planned trials. "
        f"To run them, {more}"
    )
