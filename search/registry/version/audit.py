"""How a detector treats mentions of groups, and which abuse it catches. The figures steer nothing."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from threading import Thread

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.datasets.hatecheck import RESPELT, HateCheck, load_hatecheck
from bertoxic.metrics.rates import Rate

PATIENCE_SECONDS = 8

Predict = Callable[[Sequence[str]], Sequence[Post]]


@dataclass(frozen=True)
class Audit:
    groups: dict[str, Rate]
    """For each group, its neutral mentions that get a span. Lower is better."""
    kinds: dict[str, Rate]
    """For each kind of abuse that was run, the sentences that get a span. A version stores the respelt."""

    @property
    def mentions(self) -> Rate:
        return _total(self.groups.values(), "neutral mentions of a group in HateCheck")

    @property
    def respelt(self) -> Rate:
        rates = [rate for kind, rate in self.kinds.items() if kind.startswith(RESPELT)]
        return _total(rates, "sentences of respelt abuse in HateCheck")

    @property
    def abuse(self) -> Rate:
        return _total(self.kinds.values(), "hateful sentences in HateCheck")


def run_audit(predict: Predict, cases: HateCheck) -> Audit:
    predicted = iter(predict(list(chain(*cases.mentions.values(), *cases.abuse.values()))))

    def rate(texts: Sequence[str], name: str) -> Rate:
        return Rate.of(list(islice(predicted, len(texts))), name)

    return Audit(
        {group: rate(texts, f"neutral mentions of {group}") for group, texts in cases.mentions.items()},
        {kind: rate(texts, "hateful sentences") for kind, texts in cases.abuse.items()},
    )


def short_audit(predict: Predict) -> Audit | None:
    """The part that a card shows, or None if HateCheck cannot be had soon."""
    loaded: list[HateCheck] = []

    def load() -> None:
        with suppress(BertoxicError):
            loaded.append(load_hatecheck())

    # A download's own timeout covers neither the look-up of its host nor a server that trickles.
    loading = Thread(target=load, daemon=True)
    loading.start()
    loading.join(PATIENCE_SECONDS)
    return run_audit(predict, loaded[0].only_respelt()) if loaded else None


def _total(rates: Iterable[Rate], name: str) -> Rate:
    rates = list(rates)
    return Rate(sum(rate.marked for rate in rates), sum(rate.posts for rate in rates), name)
