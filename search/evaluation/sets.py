"""The posts that a model is evaluated on, and what is known of each."""

from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post, PostLabel, Span
from bertoxic.data.files.cells import is_blank, parsed
from bertoxic.data.files.harmless_files import read_harmless_file
from bertoxic.data.files.labelled import Labelled, read_labelled
from bertoxic.data.files.layout import Layout, shown_paths
from bertoxic.data.files.nesting import MISSING, follow
from bertoxic.data.sources import read_source
from bertoxic.data.splits import posts_version
from bertoxic.detector import Detector, harmless_report_of, splits_of
from bertoxic.recipe.data_settings import BUNDLED, WIKIPEDIA, DataSettings
from bertoxic.text.language import is_english

T = TypeVar("T", Post, "Example")
Notify = Callable[[str], None]
NO_VALUE = "(empty)"
_SEMEVAL_TEST = ("semeval:test", "tsd_test.csv")
_SEMEVAL = ("semeval:train", "semeval:dev", "tsd_train.csv", "tsd_trial.csv", *_SEMEVAL_TEST)


class Example(NamedTuple):
    text: str
    is_toxic: bool
    spans: tuple[Span, ...] | None = None
    """None if only the whole post is labelled."""
    harmless_name: str = ""
    """The harmless posts of its set, in words that follow their count."""
    slices: tuple[str, ...] = ()
    """Its values in the column to slice by, if its file has that."""

    @property
    def post(self) -> Post:
        if self.spans is None:
            return PostLabel(self.text, self.is_toxic).as_post()
        return Post(self.text, self.spans)


def input_set(path: str, layout: Layout, by: str | None) -> list[Example]:
    return _examples(read_labelled(path, layout).announced(), path, _name_of(path), by)


def harmless_set(path: str, layout: Layout, by: str | None, needs_column: bool) -> list[Example]:
    file, name = read_harmless_file(path, layout).announced(), _name_of(path)
    slices, posts = _slices(file, by, needs_column), zip(file.posts, file.rows, strict=True)
    return [Example(post.text, False, None, name, slices[row]) for post, row in posts]


def own_test_set(detector: Detector, data: DataSettings, notify: Notify) -> list[Example]:
    if not data.test and not detector.record.english:
        raise BertoxicError(
            "The model has no test set: its recipe names none in data.test, and SemEval's is English, which "
            "its training posts are not. Score it on a file of your own with --input FILE."
        )
    if not data.test and not all(map(_is_semeval, data.train_sources)):
        notify(
            f"The test set is SemEval's, which is English, although training was on {data.train_name}. "
            "Name your own with data.test before a search, or score a file with `bertoxic evaluate --input`."
        )
    try:
        labelled = read_source(data.test_source, data).announced().with_spans()
    except BertoxicError as error:
        raise type(error)(f"The model's test set is not at hand; --input names another. {error}") from None
    return _examples(labelled, data.test_source, "span-free test posts")


def has_test_set(data: DataSettings) -> bool:
    """SemEval's test set says nothing of a model that trained on the user's own posts."""
    return bool(data.test) or data.is_built_in or all(map(_is_semeval, data.train_sources))


def own_dev_set(detector: Detector, data: DataSettings, notify: Notify) -> list[Example]:
    try:
        dev = splits_of(detector, data).dev
        # Only these can hold toxic dev posts without a span.
        sources = [data.dev_source] if data.dev_source else filter(_is_semeval, data.train_sources)
        toxic = {text for source in sources for text in _called_toxic(read_source(source, data), source)}
    except BertoxicError as error:
        raise BertoxicError(f"The model's dev set is not at hand; --input names another. {error}") from None
    if posts_version(dev) != detector.record.data_versions.get("dev"):
        notify(
            "The dev set has changed since the model was trained, so its score may differ from the record."
        )
    return [_example(post, toxic, "span-free dev posts") for post in dev]


def own_harmless_set(detector: Detector, beside: Sequence[Example], notify: Notify) -> list[Example]:
    """The harmless posts that steered nothing in the model's training."""
    data, recorded = detector.recipe.data, detector.record.harmless_source
    try:
        texts = harmless_report_of(detector)
    except BertoxicError as error:
        raise BertoxicError(
            f"The model's harmless posts are not at hand; --harmless names others. {error}"
        ) from None
    english = {BUNDLED: "the bundled English comments", WIKIPEDIA: "comments from English Wikipedia"}
    what = english.get(data.harmless_source(recorded))
    if what and not (detector.record.english and is_english([example.text for example in beside])):
        notify(f"False alarms are counted on {what}. Name your own with --harmless.")
    return [Example(text, False, None, data.harmless_name(recorded)) for text in texts]


def unseen(posts: Sequence[T], trained_on: Callable[[str], bool], what: str, notify: Notify) -> list[T]:
    """Without the posts that were trained on, unless that leaves none."""
    new = [post for post in posts if not trained_on(post.text)]
    if seen := len(posts) - len(new):
        outcome = "which are left out" if new else "which flatters the scores"
        notify(f"A model trained on {seen:,} of these {len(posts):,} {what}, {outcome}.")
    return new or list(posts)


def is_test_set(path: str, data: DataSettings) -> bool:
    """Whether the file is a test set under another name than `--split test`."""
    is_own = data.test is not None and Path(path).resolve() == Path(data.test).resolve()
    return is_own or Path(path).name in _SEMEVAL_TEST


def _is_semeval(source: str) -> bool:
    return Path(source).name in _SEMEVAL


def _called_toxic(labelled: Labelled, source: str) -> Set[str]:
    # Raters called every SemEval post toxic, also those in which they agreed on no span.
    rated = {post.text for post in labelled.posts} if _is_semeval(source) else set()
    return rated | {label.text for label in labelled.post_labels if label.is_toxic}


def _example(post: Post, toxic: Set[str], name: str, slices: tuple[str, ...] = ()) -> Example:
    return Example(post.text, bool(post.spans) or post.text in toxic, post.spans, name, slices)


def _examples(labelled: Labelled, source: str, name: str, by: str | None = None) -> list[Example]:
    slices, toxic = _slices(labelled, by, needed=True), _called_toxic(labelled, source)
    labels = zip(labelled.post_labels, labelled.label_rows, strict=True)
    examples = {row: Example(label.text, label.is_toxic, None, name, slices[row]) for label, row in labels}
    posts = zip(labelled.posts, labelled.rows, strict=True)
    examples |= {row: _example(post, toxic, name, slices[row]) for post, row in posts}
    return [examples[row] for row in sorted(examples)]


def _slices(file: Labelled, by: str | None, needed: bool) -> list[tuple[str, ...]]:
    """The values of each of the file's rows."""
    found = [follow(cells, by) if by else MISSING for cells in file.cells]
    if any(cell is not MISSING for cell in found):
        return [_values(None if cell is MISSING else cell) for cell in found]
    if by and needed:
        shown = shown_paths(file.cells[0])
        raise BertoxicError(f"{file.name} has no column '{by}' (found: {shown}). Give --by one of those.")
    return [()] * len(found)


def _values(cell: Any) -> tuple[str, ...]:
    """A post with a list, as of the groups that it mentions, is in the slice of each."""
    items = listed if isinstance(listed := parsed(cell), list | tuple | set) else [cell]
    return tuple(dict.fromkeys(str(item).strip() for item in items if not is_blank(item))) or (NO_VALUE,)


def _name_of(path: str) -> str:
    return f"harmless posts from {'standard input' if path == '-' else Path(path).name}"
