"""What is true of the data and of this machine, found only when a condition or a key's need asks."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from statistics import fmean

from bertoxic.core.errors import BertoxicError, MissingResourceError
from bertoxic.data.augment.thesaurus import find_wordnet
from bertoxic.data.datasets.downloads import data_file
from bertoxic.data.datasets.raters import raters_files
from bertoxic.data.datasets.wikipedia import load_wikipedia
from bertoxic.data.sources import source_file
from bertoxic.data.splits import Splits
from bertoxic.detector import Detector
from bertoxic.models.backbones.hub import check_encoder
from bertoxic.models.hardware.gpus import sees_gpu
from bertoxic.recipe.data_settings import BUNDLED, WIKIPEDIA
from bertoxic.training.data_plan import unlearned_splits
from bertoxic.training.english import NOT_ENGLISH, is_foreign
from search.space.conditions import Fact
from search.space.space import Space

# SemEval has 6% of posts without a span, and a file that samples a real stream has a third or more.
MANY_HARMLESS = 0.25
_FETCH: dict[str, Callable[[], object]] = {
    "semeval": lambda: [source_file("semeval:train"), source_file("semeval:dev")],
    "semeval_test": lambda: source_file("semeval:test"),
    "raters": raters_files,
    "hatexplain": lambda: data_file("hatexplain/dataset.json"),
    "wikipedia": load_wikipedia,
    "wordnet": find_wordnet,
}
_FETCHING = "cannot be had (see `bertoxic data fetch`)"
# Why a key is left out, for each fact that one may need.
UNMET = {
    "english": NOT_ENGLISH,
    "semeval": "The training posts are not SemEval's",
    "has harmless": "There are too few harmless posts in their language to fit a bound on",
    "has votes": "The posts have no votes of several raters",
    "has raters": f"The raters' posts {_FETCHING}",
    "has hatexplain": f"HateXplain {_FETCHING}",
    "has wikipedia": f"Wikipedia's comments {_FETCHING}",
    "has wordnet": "EDA's sr and ri need WordNet (`python -m nltk.downloader wordnet`)",
    "not sampled": "The posts are so many that the trials train on a sample, and choose on dev",
    "not uses data.teacher": "A teacher may have learned the folds",
    "not uses data.base_model": "A base model may have learned the folds",
}


@dataclass
class Facts:
    given: Collection[str]
    """The keys that the user set beside the space."""
    teacher: Detector | None
    base: Detector | None
    on_cluster: bool
    _splits: dict[str, Splits] = field(default_factory=dict)

    def splits(self, space: Space) -> Splits:
        data = space.base.data
        if (which := data.model_dump_json(exclude={"folds", "unlabelled"})) not in self._splits:
            self._splits[which] = unlearned_splits(data, self.teacher, self.base)
        return self._splits[which]

    def holds(self, fact: Fact, space: Space) -> bool:
        return self._is_true(fact.name, fact.subject, space) != fact.is_denied

    def _is_true(self, name: str, subject: str, space: Space) -> bool:
        data = space.base.data
        match name:
            case "given":
                return subject in self.given
            case "uses":
                return any(value and value != "none" for value in space.possible(subject))
            case "semeval":
                return "semeval:train" in data.train_sources
            case "english":
                return data.is_built_in or not is_foreign(data, self.splits(space))
            case "own_harmless":
                return self.splits(space).harmless_source not in (WIKIPEDIA, BUNDLED)
            case "many_harmless":
                splits = self.splits(space)
                harmless = [not post.spans for post in splits.train]
                return fmean(harmless + [not label.is_toxic for label in splits.post_labels]) >= MANY_HARMLESS
            case "has" if subject == "encoder":
                return all(map(self.has_encoder, space.encoders))
            case "has" if subject == "harmless":
                return self._is_true("english", "", space) or self._is_true("own_harmless", "", space)
            case "has" if subject == "votes":
                is_rated = self._is_true("semeval", "", space) and self._is_true("has", "raters", space)
                return is_rated or bool(self.splits(space).votes)
            case "under":
                return len(self.splits(space).train) < int(subject.split()[0])
            case "sampled":
                return bool(self.splits(space).surplus)
            case "gpu":
                return self._has_gpu(space)
        try:
            _FETCH[subject]()
        except MissingResourceError:
            return False
        return True

    def has_encoder(self, name: str) -> bool:
        try:
            check_encoder(name, needs_weights=not self.base)
        except BertoxicError:
            return False
        return True

    def _has_gpu(self, space: Space) -> bool:
        asked = space.settings.resources.gpus_per_trial
        if asked == "auto" and self.on_cluster:
            raise BertoxicError(
                "The space has a condition on a GPU, and it is planned before the cluster is seen. "
                "Set resources.gpus_per_trial to a number, or to 0."
            )
        return sees_gpu() if asked == "auto" else asked > 0
