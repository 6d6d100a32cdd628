"""The data that some recipes need, read once. A search stores it, so that it resumes anywhere."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Self

from bertoxic.core.soft_labels import SoftLabels
from bertoxic.core.spans import Post
from bertoxic.data.augment.eda import vocabulary
from bertoxic.data.augment.thesaurus import Thesaurus, build_thesaurus
from bertoxic.data.datasets.hatexplain import HateXplain, load_hatexplain
from bertoxic.data.datasets.wikipedia import load_wikipedia
from bertoxic.data.extra_posts import load_rated, load_unlabelled, load_votes
from bertoxic.data.hashes import first_by_hash, post_key
from bertoxic.data.sources import GatePosts, load_texts
from bertoxic.data.splits import Splits, soft_labels_version
from bertoxic.models.backbones.hub import Revisions, current_revisions
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.recipe.plugins import Code, Plugin
from bertoxic.recipe.schema import NEED_SYNONYMS, Recipe, digest, members_of
from bertoxic.training.bounds import TuningTexts, bounded_kinds, other_tuning_texts

# The values that a recipe key has among the recipes to be trained.
Possible = Callable[[str], list[Any]]


@dataclass(frozen=True)
class Inputs:
    splits: Splits
    hatexplain: HateXplain = field(default_factory=lambda: HateXplain([], 0))
    thesaurus: Thesaurus = field(default_factory=dict)
    votes: SoftLabels = field(default_factory=dict)
    """The raters' shares, for training posts."""
    teacher: SoftLabels = field(default_factory=dict)
    """The teacher's probabilities, for the posts to train on. Being slow to get, they come last."""
    base_model: tuple[str, str] | None = None
    """The name of the detector that training starts from, and a content hash of its weights."""
    comments: list[str] = field(default_factory=list)
    """Harmless comments to train on."""
    other_tuning: dict[str, list[str]] = field(default_factory=dict)
    """Further kinds of harmless text, on which some recipe bounds false alarms."""
    revisions: Revisions = field(default_factory=dict)
    """Of the encoders that come from the Hub."""
    unlabelled: list[str] = field(default_factory=list)
    """Posts to train on that only the teacher labels."""
    rated: list[Post] = field(default_factory=list)
    """Posts to train on that SemEval left out, with the raters' shares."""
    learned_by_teacher: list[int] = field(default_factory=list)
    """The hashes of the posts that reach a student through its teacher."""
    cases: list[Post] = field(default_factory=list)
    """Those of a search's `gate.cases`. No training reads them."""
    gate_posts: GatePosts | None = None
    """Likewise those of its `gate.posts`."""
    teacher_mentions: int | None = None
    """How many of the mentions that tune a student its teacher marks."""
    code: dict[str, Code] = field(default_factory=dict)
    """The source of each of the user's own classes and functions that is not installed."""

    @classmethod
    def read(cls, splits: Splits, possible: Possible, data: DataSettings) -> Self:
        plugins = map(Plugin.find, _own_names(possible))
        counts = possible("eda.max_posts")
        # A fold's model copies posts from further down the list.
        copied = first_by_hash(splits.train, None if None in counts else 3 * max(counts, default=0))
        return cls(
            # The votes are kept once, below, and only if a recipe trains on them.
            replace(splits, votes={}),
            _hatexplain(splits, data) if set(possible("hatexplain.filter")) - {"none"} else HateXplain([], 0),
            build_thesaurus(vocabulary(copied)) if set(operations_in(possible)) & {*NEED_SYNONYMS} else {},
            load_votes(splits) if any(possible("train.soft_targets")) else {},
            comments=_comments(
                splits, max(possible("train.harmless_comments"), default=0), is_taught(possible)
            ),
            other_tuning=other_tuning_texts(splits, bounded_kinds(possible)),
            unlabelled=load_unlabelled(data, splits)[: most_unlabelled(possible)],
            rated=load_rated(data, splits, max(possible("train.rated_posts"), default=0)),
            code={plugin.name: plugin.code for plugin in plugins if plugin.code},
        )

    def plugin(self, name: str) -> Plugin:
        return Plugin(name, self.code.get(name, {}))

    @property
    def tuning(self) -> TuningTexts:
        return TuningTexts.of(self.splits, self.other_tuning, self.teacher_mentions)

    def trained_on(self, recipe: Recipe) -> list[str]:
        """The real posts that this recipe learns from, which can no longer judge its model."""
        possible = possible_in(recipe)
        rated = self.rated[: max(possible("train.rated_posts"), default=0)]
        added = rated + self.splits.surplus[: max(possible("train.surplus_posts"), default=0)]
        return [
            *(post.text for posts in (self.splits.train, self.splits.post_labels, added) for post in posts),
            *self.comments[: max(possible("train.harmless_comments"), default=0)],
            *self.unlabelled[: most_unlabelled(possible)],
            *(
                post.text
                for member in members_of(recipe)
                for post in self.hatexplain.posts(member.hatexplain)
            ),
        ]

    def pinning(self, encoders: Iterable[str]) -> Self:
        """A base model brings its own encoder."""
        return self if self.base_model else replace(self, revisions=current_revisions(encoders))

    def versions(self) -> dict[str, str]:
        """A content hash of each split, and of each other source that was read."""
        return self.splits.versions() | {
            **({"hatexplain": digest(self.hatexplain.rated)} if self.hatexplain.rated else {}),
            **({"raters": soft_labels_version(self.votes)} if self.votes else {}),
            **({"teacher": soft_labels_version(self.teacher)} if self.teacher else {}),
            **({"rated": soft_labels_version({p.text: p.spans for p in self.rated})} if self.rated else {}),
            **({"post_labels": digest(self.splits.post_labels)} if self.splits.post_labels else {}),
            **({"wikipedia": digest(self.comments)} if self.comments else {}),
            **({"base_model": self.base_model[1]} if self.base_model else {}),
            **{f"encoder.{name}": commit for name, commit in self.revisions.items()},
            **{name: digest(code) for name, code in self.code.items()},
        }

    def unused_by(self, recipe: Recipe) -> set[str]:
        """Those names of `versions` that have no effect on this recipe."""
        possible = possible_in(recipe)
        used = {
            "hatexplain": set(possible("hatexplain.filter")) - {"none"},
            "raters": any(possible("train.soft_targets")),
            "rated": any(possible("train.rated_posts")),
            "wikipedia": any(possible("train.harmless_comments")),
            "teacher": is_taught(possible),
            **{f"encoder.{name}": name in possible("model.encoder") for name in self.revisions},
            **{name: name in _own_names(possible) for name in self.code},
        }
        return {name for name in used if not used[name]}


def _comments(splits: Splits, count: int, has_teacher: bool) -> list[str]:
    """No more than the training posts, which would be swamped. Twice as many, if a teacher labels them."""
    if not count:
        return []
    known = splits.keys()  # The user's own files may hold some of them.
    new = (text for text in load_wikipedia().train if post_key(text) not in known)
    most = 2 * len(splits.train) if has_teacher else len(splits.train)
    return list(islice(new, min(count, most)))


def _hatexplain(splits: Splits, data: DataSettings) -> HateXplain:
    known = splits.keys().union(map(post_key, load_texts(data.test, data) if data.test else []))
    whole = load_hatexplain()
    return replace(whole, rated=[post for post in whole.rated if post_key(post.text) not in known])


def operations_in(possible: Possible) -> list[str]:
    return list(dict.fromkeys(operation for subset in possible("eda.operations") for operation in subset))


def _own_names(possible: Possible) -> list[str]:
    names = [*possible("model.kind"), *possible("model.ensemble"), *operations_in(possible)]
    return [name for name in names if ":" in name]


def most_unlabelled(possible: Possible) -> int | None:
    """None stands for all."""
    counts = possible("train.unlabelled_posts") if any(possible("data.unlabelled")) else []
    return None if None in counts else max(counts, default=0)


def is_taught(possible: Possible) -> bool:
    """Whether any of these recipes reads a teacher's labels."""
    wants_labels = any(possible("train.teacher_weight")) or most_unlabelled(possible) != 0
    return any(possible("data.teacher")) and wants_labels


def possible_in(recipe: Recipe) -> Possible:
    recipes = [member.to_keys() for member in members_of(recipe)]
    return lambda key: [keys[key] for keys in recipes if key in keys]
