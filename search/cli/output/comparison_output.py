"""Two models' Evaluations on the same posts, as JSON and as text."""

from collections.abc import Mapping, Sequence
from typing import Any

from bertoxic.core.spans import Post, spans_from_offsets
from search.cli.output import evaluation_output
from search.cli.output.console import one_line, say, say_table
from search.cli.output.evaluation_output import LONGEST_VALUE, SLICES_SHOWN
from search.cli.output.prediction_formats import text_line
from search.evaluation.comparison import Difference, differences, disagreements
from search.evaluation.model_figures import Evaluation

POSTS_SHOWN, CONTEXT = 5, 50
# For each measure: its label, its format, and the key of its difference in JSON.
_MEASURES = {
    "f1": ("F1", ".3f", "difference"),
    "post_recall": ("Post recall", ".1%", "post_recall_difference"),
    "false_alarms": ("False alarms", ".1%", "false_alarms_difference"),
}


def as_json(models: Sequence[str], evaluations: Sequence[Evaluation], by: str | None) -> dict[str, Any]:
    first, second = evaluations
    found, named = _differences_json(first, second), zip(models, evaluations, strict=True)
    found["models"] = [{"model": name} | evaluation_output.as_json(own, by) for name, own in named]
    if by:
        others = second.slices()
        found["slices"] = [
            {"value": value} | _differences_json(part, others[value])
            for value, part in first.slices().items()
        ]
    found["differing_posts"] = [
        {"text": gold.text, "toxic": bool(gold.spans), "gain": gain}
        | {"spans": None if gold.is_flagged else gold.to_dict()["spans"]}
        | {"predicted": [post.to_dict()["spans"] for post in predicted]}
        for gold, *predicted, gain in disagreements(first, second)
    ]
    return found


def _differences_json(first: Evaluation, second: Evaluation) -> dict[str, Any]:
    found: dict[str, Any] = {"posts": first.posts}
    gains = {measure: each.gain for measure, each in differences(first, second).items()}
    for measure, (_, _, key) in _MEASURES.items():
        gain = gains.get(measure)
        found[key], found[f"{key}_interval"] = (gain.mean, [gain.low, gain.high]) if gain else (None, None)
    return found


def show(models: Sequence[str], evaluations: Sequence[Evaluation], by: str | None) -> None:
    first, second = evaluations
    say(f"A is {models[0]}, and B is {models[1]}.\n")
    say_table(_rows(differences(first, second)))
    if by:
        others, largest = second.slices(), list(first.slices().items())[:SLICES_SHOWN]
        say(f"\nBy {by}, for the {len(largest)} largest of {len(others):,} slices:")
        rows = [(value, _rows(differences(part, others[value]))) for value, part in largest]
        say_table([{"slice": one_line(value, LONGEST_VALUE)} | row for value, own in rows for row in own])
    found = disagreements(first, second)
    say(f"\nThey mark {len(found):,} posts differently. --json gives them all.")
    better = {
        "B": [each for each in found if each.gain > 0],
        "A": [each for each in found[::-1] if each.gain < 0],
    }
    for name, posts in better.items():
        if posts:
            say(f"\n{name} is better on {len(posts):,}, such as:")
        for gold, mine, theirs, _ in posts[:POSTS_SHOWN]:
            around = min(mine.offsets() ^ theirs.offsets())
            say(f"  {'toxic' if gold.spans else 'no span':<7}  A: {_excerpt(mine, around)}")
            say(f"  {'':<7}  B: {_excerpt(theirs, around)}")


def _rows(found: Mapping[str, Difference]) -> list[dict[str, str]]:
    rows = []
    for measure, (first, second, gain) in found.items():
        label, style, _ = _MEASURES[measure]
        is_gain = (gain.mean > 0) != (measure == "false_alarms")
        better = "B is better" if is_gain else "A is better"
        rows.append(
            {
                "measure": label,
                "posts": f"{gain.posts:,}",
                "A": format(first, style),
                "B": format(second, style),
                "B minus A": format(gain.mean, f"+z{style}"),
                "95% interval": gain.ends(f"+z{style}"),
                "result": "no clear difference" if gain.includes_zero else better,
            }
        )
    return rows


def _excerpt(post: Post, around: int) -> str:
    """The part of a long post in which the models begin to differ."""
    start, end = max(0, around - CONTEXT), around + CONTEXT
    marked = (offset - start for offset in post.offsets() if start <= offset < end)
    line = text_line(Post(post.text[start:end], spans_from_offsets(marked)), None, colour=False)
    return f"{'...' if start else ''}{line}{'...' if end < len(post.text) else ''}"
