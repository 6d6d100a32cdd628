"""The two versions at the gate, and the posts on which they can be compared fairly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from bertoxic.core.spans import Post
from search.registry.version.evidence import Evidence, Result

# Per-post F1 is mostly 0 or 1, and on fewer posts the t-test's error rate is not what it states.
MIN_POSTS = 20


@dataclass(frozen=True)
class Candidate:
    version: int
    evidence: Evidence
    run: Callable[[Sequence[Post]], Sequence[Result]]
    """Loads the model and scores posts, which is slow."""
    edited: bool = False
    """Its files have changed, so the scores in its evidence are another model's."""

    def unseen(self, posts: Sequence[Post], *, dev_is_fair: bool) -> dict[Post, float]:
        """Its F1 on those of the posts that it has not learned from."""
        if not dev_is_fair:
            tuned_on = {result.post.text for result in self.evidence.dev} | {*self.evidence.harmless_tuning}
            posts = [post for post in posts if post.text not in tuned_on]
        known = self._known
        if new := [post for post in dict.fromkeys(posts) if post not in known]:
            known |= {result.post: result for result in self.run(new)}
        return {post: known[post].f1 for post in posts if not known[post].trained_on}

    @cached_property
    def _known(self) -> dict[Post, Result]:
        stored = chain(self.evidence.harmless, self.evidence.dev, self.evidence.holdout)
        return {} if self.edited else {result.post: result for result in stored}


@dataclass(frozen=True)
class Sample:
    """The F1 of both versions on each of some posts. On a harmless post, 0 is a false alarm."""

    name: str
    posts: Sequence[Post]
    challenger: Sequence[float]
    champion: Sequence[float]
    biased: bool = False


def fair_samples(challenger: Candidate, champion: Candidate) -> tuple[list[Sample], list[Sample]]:
    """The labelled and the harmless samples that are large enough. The challenger's own come first."""
    mine, theirs = challenger.evidence, champion.evidence
    held_out = [
        ("holdout posts", _posts(mine.holdout)),
        ("posts of the champion's holdout", _posts(theirs.holdout)),
        *((each.harmless_name, list(map(Post, each.harmless_report))) for each in (mine, theirs)),
    ]
    own, champions, *harmless = _samples(challenger, champion, held_out, biased=False)
    if champions is None:
        # Its dev posts then stand for what the champion is used on.
        dev = [] if own else [("dev posts", _posts(mine.dev))]
        dev.append(("of the champion's dev posts", _posts(theirs.dev)))
        return _distinct([own, *_samples(challenger, champion, dev, biased=True)]), _distinct(harmless)
    return _distinct([own, champions]), _distinct(harmless)


def _samples(
    challenger: Candidate, champion: Candidate, sets: Sequence[tuple[str, list[Post]]], *, biased: bool
) -> list[Sample | None]:
    # All sets at once, so that each model is loaded once.
    wanted = [post for _, posts in sets if len(posts) >= MIN_POSTS for post in posts]
    mine = challenger.unseen(wanted, dev_is_fair=biased)
    theirs = champion.unseen(list(mine), dev_is_fair=biased)

    def sample(name: str, posts: list[Post]) -> Sample | None:
        fair = [post for post in dict.fromkeys(posts) if post in theirs]
        if len(fair) < MIN_POSTS:
            return None
        return Sample(name, fair, [mine[post] for post in fair], [theirs[post] for post in fair], biased)

    return [sample(name, posts) for name, posts in sets]


def _distinct(samples: Sequence[Sample | None]) -> list[Sample]:
    by_posts: dict[frozenset[Post], Sample] = {}
    for sample in filter(None, samples):
        by_posts.setdefault(frozenset(sample.posts), sample)
    return list(by_posts.values())


def _posts(results: Sequence[Result]) -> list[Post]:
    return [result.post for result in results]
