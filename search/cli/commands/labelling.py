"""`bertoxic data review` and `bertoxic data suggest`."""

import json
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.readers import read_comments
from bertoxic.data.files.tools import SUGGESTION
from bertoxic.data.sources import posts_by_row, read_to_steer
from search.cli.commands.predicting import DEFAULT_MODEL
from search.cli.file_options import file_options
from search.cli.output.console import notice
from search.cli.output.progress_of_posts import post_progress

if TYPE_CHECKING:
    from bertoxic import Detector


Limit = Annotated[int, typer.Option(metavar="N", min=1, help="The most posts to list.")]
WORDS_SHOWN = 15


@file_options()
def review(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Labelled posts.")],
    limit: Limit = 100,
    *,
    layout: Layout,
) -> None:
    """List the labels that are most likely wrong, and the words that are labelled least consistently."""
    from bertoxic.labelling.cheap_model import check_enough
    from bertoxic.labelling.review import review

    ids = _read(file, layout)
    check_enough(list(ids), file)
    with post_progress(len(ids)) as advance:
        suspects, words = review(list(ids), limit, advance)
    for score, reason, post, predicted in suspects:
        label = {"label": 1} if post.is_flagged else {"spans": _spans(post)}
        found = {"suggested": _spans(predicted), "reason": reason, "suspicion": round(score, 4)}
        print(json.dumps(ids[post] | {"text": post.text} | label | found))
    if words:
        notice("The words that are labelled least consistently:")
    for word, marked, uses in words[:WORDS_SHOWN]:
        notice(f"  {word[:40]}: marked in {marked:,} of its {uses:,} uses")


@file_options()
def suggest(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Posts without labels, as `predict` reads them.")
    ],
    limit: Limit = 100,
    labelled: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Your labels so far. Their posts are not picked.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model", metavar="MODEL", help="Default: one trained on --labelled, else the champion."
        ),
    ] = None,
    tool: Annotated[
        Literal["doccano", "label-studio"], typer.Option("--format", help="The tool that will import them.")
    ] = "doccano",
    *,
    layout: Layout,
) -> None:
    """Pick the posts that are most worth labelling next, and mark them beforehand."""
    from bertoxic.labelling.suggest import suggest
    from bertoxic.recipe.schema import digest

    comments = list(read_comments(file, layout))
    known = [post for source in labelled or [] for post in _read(source, layout)]
    detector = _model(model, known)
    places = suggest([each.text for each in comments], detector, limit, [post.text for post in known])
    texts = [comments[place].text for place in places]
    posts = detector.predict(texts) if detector else map(Post, texts)
    ids = ({} if (key := comments[place].id) is None else {"id": key} for place in places)
    if tool == "doccano":
        batch = {"batch": f"{len(texts)} posts, {digest(texts)}"}
        for own, row in zip(ids, map(_for_doccano, posts), strict=True):
            print(json.dumps(own | row | {SUGGESTION: batch | {"label": row["label"]}}))
    else:
        print(json.dumps(list(map(_for_label_studio, ids, posts)), indent=1))
    if len(places) < limit:
        notice(f"{file} has only {len(places):,} posts that are new, and unlike each other.")


def _read(file: str, layout: Layout) -> dict[Post, dict[str, Any]]:
    """Each post with its row, counted from 1, and any id."""
    read = read_to_steer(file, layout)
    return {
        post: ({} if read.ids[row] == str(None) else {"id": read.ids[row]}) | {"row": row + 1}
        for row, post in reversed(posts_by_row(read).items())
    }


def _model(name: str | None, known: list[Post]) -> "Detector | None":
    from search.registry import load_detector

    if known and not name:
        from bertoxic.labelling.cheap_model import cheap_model, check_enough

        check_enough(known, "--labelled")
        return cheap_model(known)
    try:
        return load_detector(name or DEFAULT_MODEL)
    except BertoxicError as error:
        if name:
            raise
        notice(f"The picks are random and unmarked, as there is no --labelled and no champion. {error}")
        return None


def _spans(post: Post) -> list[dict[str, Any]]:
    return [
        {"start": span.start, "end": span.end, "text": post.text[span.start : span.end]}
        for span in post.spans
    ]


def _for_doccano(post: Post) -> dict[str, Any]:
    def units(offset: int) -> int:  # It counts as a browser does.
        return len(post.text[:offset].encode("utf-16-le", "surrogatepass")) // 2

    return {
        "text": post.text,
        "label": [[units(span.start), units(span.end), "toxic"] for span in post.spans],
    }


def _for_label_studio(own: dict[str, Any], post: Post) -> dict[str, Any]:
    region = {"from_name": "label", "to_name": "text", "type": "labels"}
    result = [region | {"value": span | {"labels": ["toxic"]}} for span in _spans(post)]
    return {
        "data": own | {"text": post.text},
        "predictions": [{"model_version": "bertoxic", "result": result}],
    }
