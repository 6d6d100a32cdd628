"""Where the winner errs on dev. It is stored with the search, so that the report outlives the weights."""

from dataclasses import dataclass

from search.evaluation.curves import Confusion, Curve
from search.evaluation.mistakes import Match, Mistake, count_outcomes, worst_posts
from search.store.json_files import read_stored, write_stored
from search.store.search import Search

DIAGNOSTICS_FILE = "diagnostics.json"


@dataclass(frozen=True)
class Diagnostics:
    weights: str
    """The run that was examined. An extended search may have another winner by now."""
    curve: Curve | None
    confusion: Confusion
    outcomes: dict[Match, int]
    worst: list[Mistake]


def find_diagnostics(search: Search) -> Diagnostics | None:
    """The stored ones, or else fresh ones if there are a winner and its weights."""
    winner, file = search.record.winner, search.folder / DIAGNOSTICS_FILE
    if winner is None or not any(post.offsets() for post in search.inputs.splits.dev):
        return None
    if file.exists() and (stored := read_stored(file, Diagnostics)).weights == winner.weights:
        return stored
    if (search.folder / "models" / winner.weights / "detector.json").exists():
        return _examine(search, winner.weights)
    return None


def store_diagnostics(search: Search) -> None:
    if diagnostics := find_diagnostics(search):
        write_stored(search.folder / DIAGNOSTICS_FILE, diagnostics)


def _examine(search: Search, weights: str) -> Diagnostics:
    # Imported here, so that a report from stored diagnostics does not wait for torch.
    import numpy as np

    from bertoxic.core.soft_labels import character_shares
    from bertoxic.detector import Detector
    from bertoxic.text.decoding import spread_maximum
    from bertoxic.training.features.cache import FeatureCache

    dev = search.inputs.splits.dev
    texts = [post.text for post in dev]
    # Where the trials ran on this machine, the cache has dev's features.
    with search.model_folder(weights) as folder:
        detector = Detector.load(folder)
        predictions = detector.model.with_cache(FeatureCache()).predict_tokens(texts)
    gold = np.concatenate([character_shares(post) for post in dev])
    toxic = spread_maximum(predictions.token_maxima(gold, texts), predictions.opens_word) > 0
    predicted = detector.decoder.posts(texts, predictions)
    return Diagnostics(
        weights,
        Curve.of(predictions.probabilities, toxic),
        Confusion.of(
            detector.decoder.mark(predictions, predictions.opens(detector.decoder.scope, texts))[0], toxic
        ),
        count_outcomes(predicted, dev),
        worst_posts(predicted, dev),
    )
