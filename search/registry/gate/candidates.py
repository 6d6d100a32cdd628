"""The versions at the gate, and the posts on which they can be judged fairly."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

from bertoxic.core.spans import Post
from bertoxic.data.hashes import post_key
from bertoxic.data.sources import GatePosts
from bertoxic.data.templates import groups_of
from bertoxic.metrics.span_scores import f1_per_post
from bertoxic.metrics.statistics import sign_test
from search.registry.version.evidence import Evidence, posts_of
from search.space.settings import MIN_POSTS

Predict = Callable[[Sequence[str]], Sequence[Post]]


@dataclass(frozen=True)
class Candidate:
    version: int
    evidence: Evidence
    predict: Predict
    """May load the model, which is slow."""
    trained_on: Callable[[str], bool]
    """An earlier release's model knows a post only in the exact forms that it trained on."""
    edited: bool = False
    """Its files have changed, so the scores in its evidence are another model's."""

    def score(self, posts: Sequence[Post]) -> list[float]:
        """Its F1 on each post, measured now."""
        return f1_per_post(self.predict([post.text for post in posts]), posts)

    def f1(self, posts: Sequence[Post]) -> list[float]:
        """As `score`, but from its evidence where that has the post."""
        if new := [post for post in dict.fromkeys(posts) if post not in self._known]:
            self._known.update(zip(new, self.score(new), strict=True))
        return [self._known[post] for post in posts]

    @cached_property
    def _known(self) -> dict[Post, float]:
        stored = chain(self.evidence.folds, self.evidence.harmless, self.evidence.dev, self.evidence.holdout)
        return {} if self.edited else dict(stored)


class FairPosts:
    """Tells which posts are new to some versions in every form that their evidence holds."""

    def __init__(self, *candidates: Candidate) -> None:
        self._candidates, self._forms, self._tuned = candidates, defaultdict(set), set[str]()
        for evidence in (candidate.evidence for candidate in candidates):
            tuning = [*(post.text for post in posts_of(evidence.dev)), *evidence.harmless_tuning]
            others = [*(post.text for post in posts_of(evidence.holdout)), *evidence.harmless_report]
            self._tuned.update(map(post_key, tuning))
            for text in chain(tuning, others, evidence.other_forms):
                self._forms[post_key(text)].add(text)

    def unseen(self, posts: Sequence[Post], *, dev_is_fair: bool = False) -> list[Post]:
        """Each in its first form, as five forms of a post are one piece of evidence. So are a template's."""
        first: dict[str, Post] = {}
        for post in posts:
            first.setdefault(key := post_key(post.text), post)
            self._forms[key].add(post.text)
        new = [
            post
            for key, post in first.items()
            if (dev_is_fair or key not in self._tuned)
            and not any(each.trained_on(text) for each in self._candidates for text in self._forms[key])
        ]
        if not any(each.evidence.split_by_template for each in self._candidates):
            return new
        return list(dict(zip(groups_of(new), new, strict=True)).values())


class PairedScores(NamedTuple):
    """The F1 of both versions on each of some posts. On a harmless post, 0 is a false alarm."""

    name: str
    posts: Sequence[Post]
    challenger: Sequence[float]
    champion: Sequence[float]
    biased: bool = False

    @classmethod
    def caught(cls, name: str, *samples: Self) -> Self:
        """For each toxic post of the samples, once: 1 if a mark touches one of its spans, and else 0."""
        rows = {
            post_key(post.text): (post, float(mine > 0), float(theirs > 0))
            for each in samples
            for post, mine, theirs in zip(each.posts, each.challenger, each.champion, strict=True)
            if post.spans
        }.values()
        return cls(name, [row[0] for row in rows], [row[1] for row in rows], [row[2] for row in rows])

    def part(self, name: str, indices: Sequence[int]) -> "PairedScores":
        mine, theirs = ([scores[at] for at in indices] for scores in (self.challenger, self.champion))
        return PairedScores(name, [self.posts[at] for at in indices], mine, theirs)

    def loses(self, confidence: float) -> bool:
        """Whether the challenger is shown to be worse, on scores of 0 and 1."""
        return bool(self.posts) and sign_test(self.champion, self.challenger).shows_better(confidence)


def fair_scores(
    challenger: Candidate, champion: Candidate, given: GatePosts | None = None
) -> tuple[list[PairedScores], list[PairedScores]]:
    """On the labelled and on the harmless sets that are large enough. The challenger's own come first."""
    mine, theirs, unseen = challenger.evidence, champion.evidence, FairPosts(challenger, champion).unseen
    labelled = [(given.name, unseen(given.posts), False)] if given else _held_out(mine, theirs, unseen)
    harmless = [
        (each.harmless_name, unseen(list(map(Post, each.harmless_report))), False) for each in (mine, theirs)
    ]
    for candidate in (challenger, champion):
        # All sets at once, so that each model is loaded once.
        candidate.f1(
            [post for _, posts, _ in labelled + harmless if len(posts) >= MIN_POSTS for post in posts]
        )

    def scored(sets: Sequence[tuple[str, list[Post], bool]]) -> list[PairedScores]:
        distinct: dict[frozenset[Post], PairedScores] = {}
        for name, posts, biased in sets:
            if len(posts) >= MIN_POSTS:
                scores = PairedScores(name, posts, challenger.f1(posts), champion.f1(posts), biased)
                distinct.setdefault(frozenset(posts), scores)
        return list(distinct.values())

    return scored(labelled), scored(harmless)


def _held_out(
    mine: Evidence, theirs: Evidence, unseen: Callable[..., list[Post]]
) -> list[tuple[str, list[Post], bool]]:
    """Each set's name, its posts, and whether they guided training."""
    own, champions = unseen(posts_of(mine.holdout)), unseen(posts_of(theirs.holdout))
    sets = [("holdout posts", own, False), ("posts of the champion's holdout", champions, False)]
    if len(champions) < MIN_POSTS:
        # Its dev posts then stand for what the champion is used on.
        if len(own) < MIN_POSTS:
            sets.append(("dev posts", unseen(posts_of(mine.dev), dev_is_fair=True), True))
        sets.append(("posts of the champion's dev set", unseen(posts_of(theirs.dev), dev_is_fair=True), True))
    return sets
