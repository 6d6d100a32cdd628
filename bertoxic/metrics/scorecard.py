"""What is known of a model, as one value. It is measured once, and every view only shows it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal, Self

from bertoxic.core.spans import Post
from bertoxic.metrics.estimates import Estimate
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.span_scores import toxic_share


@dataclass(frozen=True)
class KindRecall:
    recall: float
    posts: int


@dataclass(frozen=True, kw_only=True)
class Scorecard:
    """A model's figures, measured at registration on the form that serves it. None means not measured."""

    run: str | None = None
    """The run of a search whose weights these are, such as `vote-1`."""
    expected_f1: float
    """The span F1 to expect on new posts like its own."""
    expected_interval: tuple[float, float]
    """Its 95% interval."""
    judged_on: Literal["holdout", "folds", "dev"]
    """The posts behind F1 and recall: the `holdout`, else the `folds`, else `dev`, which flatters it."""
    posts: int
    """How many those are."""
    toxic_posts: int
    """How many of them are toxic."""
    post_recall: float | None
    """The share of the toxic ones that get a span. On the folds, it must touch a labelled one."""
    recall_by_kind: dict[str, KindRecall] = field(default_factory=dict)
    """Where the posts have kinds, such as `threat`: the `recall` of each, and its number of `posts`."""
    toxic_f1: float | None
    """The span F1 on the toxic ones."""
    empty_f1: float
    """The F1 of marking nothing."""
    word_list_f1: float | None = None
    """The F1 of a list of the words that its training posts mark often."""
    false_alarms: float
    """The share of harmless posts, none of which tuned it, that get a span."""
    harmless_posts: int
    harmless_name: str
    max_false_alarms: float | None
    """The bound that its threshold was fitted to, on other harmless posts."""
    dev_f1: float
    posts_per_second: float | None = None
    training_tokens: int | None = None
    training_seconds: float | None = None
    """Like the tokens, with those of a vote's members."""

    @classmethod
    def of(
        cls,
        posts: Sequence[Post],
        f1s: Sequence[float],
        caught: Rate | None,
        groups: Sequence[str] = (),
        **figures: Any,
    ) -> Self:
        """From its F1 on each post. Without `caught`, a toxic post is caught if its F1 is over 0."""
        expected = Estimate.of_f1(f1s, groups)
        on_toxic = [f1 for post, f1 in zip(posts, f1s, strict=False) if post.spans]
        caught = caught or Rate(sum(f1 > 0 for f1 in on_toxic), len(on_toxic))
        return cls(
            expected_f1=expected.mean,
            expected_interval=(expected.low, expected.high),
            posts=len(f1s),
            toxic_posts=caught.posts,
            post_recall=caught.share if caught.posts else None,
            toxic_f1=fmean(on_toxic) if on_toxic else None,
            empty_f1=1 - toxic_share(posts),
            **figures,
        )

    @property
    def expected(self) -> Estimate:
        return Estimate(self.expected_f1, *self.expected_interval, self.posts)

    @property
    def holdout_f1(self) -> float | None:
        return self.expected_f1 if self.judged_on == "holdout" else None

    @property
    def false_alarm_rate(self) -> Rate:
        return Rate.of_share(self.false_alarms, self.harmless_posts, self.harmless_name)

    def metrics(self) -> dict[str, float]:
        """Its numbers, by their names in MLflow."""
        named = {
            "expected_f1": self.expected_f1,
            "holdout_span_f1": self.holdout_f1,
            "dev_span_f1": self.dev_f1,
            "empty_f1": self.empty_f1,
            "post_recall": self.post_recall,
            "false_alarms": self.false_alarms,
            "posts_per_second": self.posts_per_second,
        }
        return {name: value for name, value in named.items() if value is not None}
