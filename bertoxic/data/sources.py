"""Posts by the name that a recipe gives them: a built-in source, or the path of a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.datasets.downloads import data_file
from bertoxic.data.files.harmless_files import harmless_texts
from bertoxic.data.files.labelled import Labelled, read_labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import STANDARD_INPUT
from bertoxic.recipe.data_settings import DataSettings, is_built_in

_BUNDLED = Path(__file__).with_name("bundled")
_DOWNLOADED = {
    "semeval:train": "semeval/tsd_train.csv",
    "semeval:dev": "semeval/tsd_trial.csv",
    "semeval:test": "semeval/tsd_test.csv",
}
_SAMPLES = {"sample:train": "sample_train.jsonl", "sample:dev": "sample_dev.jsonl"}
_BUILT_IN = Layout(span_shape="offsets", counting="code-points", span_ends="exclusive")


def load_posts(source: str, data: DataSettings) -> list[Post]:
    """The labelled posts of `semeval:train|dev|test`, `sample:train|dev` or a file."""
    return read_source(source, data).announced().with_spans().posts


def posts_by_row(read: Labelled) -> dict[int, Post]:
    """All that a file has labelled, in order. A post that is toxic as a whole is a flagged one."""
    posts = dict(zip(read.rows, read.posts, strict=True))
    labels = {row: label.as_post() for row, label in zip(read.label_rows, read.post_labels, strict=True)}
    return dict(sorted((posts | labels).items()))


def read_cases(source: str, layout: Layout | DataSettings) -> list[Post]:
    return list(posts_by_row(read_to_steer(source, layout)).values())


@dataclass(frozen=True)
class GatePosts:
    """Labelled posts that the user names for the gate to judge on."""

    name: str
    """In words that follow their count."""
    posts: list[Post]
    kinds: dict[str, tuple[str, ...]] = field(default_factory=dict)


def read_gate_posts(source: str, layout: Layout | DataSettings) -> GatePosts:
    read = read_to_steer(source, layout)
    name = "standard input" if source == STANDARD_INPUT else Path(source).name
    return GatePosts(f"posts of {name}", list(posts_by_row(read).values()), kinds_of({source: read}))


def read_to_steer(source: str, layout: Layout | DataSettings) -> Labelled:
    """For a use that leads to some choice, which a test set must never do."""
    if source == "semeval:test":
        raise BertoxicError("semeval:test must not steer any choice. Only `evaluate` and `score` read it.")
    return read_source(source, layout).announced()


def load_texts(source: str, data: DataSettings) -> list[str]:
    """Those of a labelled source, whether it has spans or labels of whole posts."""
    return [post.text for post in posts_by_row(read_source(source, data)).values()]


def read_source(source: str, layout: Layout | DataSettings) -> Labelled:
    """The layout describes the user's files, so a built-in source ignores it."""
    if source in _DOWNLOADED:
        return read_labelled(source_file(source), _BUILT_IN)
    if source in _SAMPLES:
        return read_labelled(_BUNDLED / _SAMPLES[source], _BUILT_IN)
    if is_built_in(source):
        known = ", ".join([*_DOWNLOADED, *_SAMPLES])
        raise BertoxicError(f"There is no source '{source}' with spans. Name a file, or one of {known}.")
    return read_labelled(source, layout if isinstance(layout, Layout) else Layout.of(layout, source))


def kinds_of(read: Mapping[str, Labelled]) -> dict[str, tuple[str, ...]]:
    """The kinds of abuse in the posts of these sources. SemEval's stand in its raters' files."""
    from bertoxic.data.datasets.raters import read_kinds  # Late, as `--help` must not wait for NumPy.

    rated = {post.text for source in read.keys() & _DOWNLOADED.keys() for post in read[source].posts}
    own = {text: kinds for labelled in read.values() for text, kinds in labelled.kinds.items()}
    return read_kinds(rated) | own if rated else own


def source_file(source: str) -> Path:
    """That of `semeval:train|dev|test`, which is downloaded if need be."""
    return data_file(_DOWNLOADED[source])


def everyday_comments() -> list[str]:
    """The bundled harmless comments, which no model trains on."""
    return harmless_texts(_BUNDLED / "everyday.txt", Layout())


def lookalike_comments() -> list[str]:
    """The bundled harmless comments to train on: rude words in an innocent sense, and mentions of groups."""
    return harmless_texts(_BUNDLED / "lookalikes.txt", Layout())
