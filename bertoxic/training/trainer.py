"""Train what a model variant asks for: its networks, its members, or weights of its own kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bertoxic.core.spans import Post
from bertoxic.detector import Detector
from bertoxic.metrics.span_scores import Objective, Scores
from bertoxic.models.base import Learner, Model, Part, model_class, part_fingerprints
from bertoxic.models.hardware.devices import Device
from bertoxic.models.methods.method import Method
from bertoxic.models.network import FeatureStore, Network
from bertoxic.recipe.plugins import Plugin
from bertoxic.recipe.schema import DecoderSettings, Recipe
from bertoxic.recipe.variants import variant
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.predicting import predict_sentences, predict_tokens
from bertoxic.text.sentences import SentenceSplitter
from bertoxic.text.tokens import Tokenizer
from bertoxic.training.corpus import Corpus
from bertoxic.training.evaluation import Evaluation, evaluate, sample_speed
from bertoxic.training.fold_average import FoldAverage, halved
from bertoxic.training.learner import new_learner
from bertoxic.training.loop import Callbacks, Fit, fit
from bertoxic.training.precision import device_for
from bertoxic.training.targets.batching import tokenizer_for
from bertoxic.training.targets.posts import span_sources


@dataclass
class RecipeTrainer:
    recipe: Recipe
    corpus: Corpus
    device: Device
    callbacks: Callbacks
    cache: FeatureStore | None = None
    reusable: Sequence[Detector] = ()
    """A network that one of these trained the same way is taken over."""
    fold_average: FoldAverage = field(default_factory=FoldAverage)
    is_fold: bool = False
    fits: list[Fit] = field(default_factory=list)
    """One for each network, as it is trained."""
    taken_from: list[Detector] = field(default_factory=list)
    _evaluations: list[Evaluation] = field(default_factory=list)

    @property
    def tokenizer(self) -> Tokenizer:
        return tokenizer_for(self.recipe, self.corpus)

    @property
    def splitter(self) -> SentenceSplitter:
        return self.corpus.splitter

    def posts(self) -> list[Post]:
        sources = span_sources(self.recipe, self.corpus)
        return [source.post(self.recipe, self.corpus) for source in sources if not source.is_flagged]

    def plugin(self, name: str) -> Plugin:
        return self.corpus.inputs.plugin(name)

    def fit(self, name: str, learner: Learner, model: Model) -> None:
        self._fit(name, learner, partial(self._score_spans, model.predict_tokens))

    def train_network(self, part: Part) -> Network:
        network = (self._take_over(part) or self._train(part)).with_cache(self.cache)
        if variant(self.recipe.model.kind).uses_gpu:
            network.device = self.device
        return network

    def train_member(self, name: str, recipe: Recipe) -> Model:
        callbacks = self.callbacks.of_member(name)
        member = replace(self, recipe=recipe, callbacks=callbacks, fits=[], taken_from=[])
        model = model_class(recipe).train(recipe, member)
        self.fits += [
            replace(run, reports=[each.of_member(name) for each in run.reports]) for run in member.fits
        ]
        self.taken_from += member.taken_from
        return model

    def evaluate(self, model: Model) -> Evaluation:
        """The trained model on dev. A single network's best report has already found this."""
        is_known = len(self.fits) == 1 and 0 < len(self._evaluations) == len(self.fits[0].reports)
        if is_known and model.precision == self.device.precision:
            kept = self._evaluations[-1:] if self.recipe.train.weights == "last" else self._evaluations
            found = max(kept, key=lambda evaluation: evaluation.objective)
        else:
            found = evaluate(model.predict_tokens, self.corpus.inputs, self.decoder_settings)
        if not any(network.shared_encoder for network in model.all_networks()):
            return found
        # Dev's features came from the cache, which a user's posts will not.
        speed = sample_speed(model.with_cache(None).predict_tokens, self.corpus.splits.dev)
        return replace(found, posts_per_second=speed)

    def _train(self, part: Part) -> Network:
        recipe, method = self.recipe, model_class(self.recipe)
        assert issubclass(method, Method)
        device = device_for(recipe, self.corpus, str(self.device.place))
        loss = method.loss
        if ":" in recipe.model.ensemble:
            with self.plugin(recipe.model.ensemble).imported() as own:
                loss = own.loss
        name = part.fingerprint(recipe)
        is_first_half = self.is_fold and variant(recipe.model.kind).fine_tunes
        is_second_half = not self.is_fold and name in self.fold_average
        schedule = halved(recipe) if is_first_half or is_second_half else recipe
        learner = new_learner(schedule, self.corpus, part, device, loss, self.cache)
        network = learner.network
        if is_second_half:
            learner.load_weights(self.fold_average[name])
        if method.parts == (part,):
            self.fit(part.name, learner, method({part.name: network}, self.tokenizer, self.splitter))
        elif "tokens" in part.heads:
            alone = partial(predict_tokens, network, self.tokenizer)
            self._fit(part.name, learner, partial(self._score_spans, alone))
        else:
            self._fit(part.name, learner, partial(self._score_sentences, network))
        if is_first_half:
            self.fold_average.add(name, network.state_dict())
        return network

    def _take_over(self, part: Part) -> Network | None:
        for other in self.reusable:
            is_sound = (
                not other.record.cut_short
                and other.record.data_versions.items() <= self.corpus.versions.items()
            )
            if is_sound and part.fingerprint(self.recipe) in part_fingerprints(other.recipe):
                assert isinstance(other.model, Method)
                self.fits.append(Fit([report for report in other.record.reports if report.part == part.name]))
                self.taken_from.append(other)
                for report in self.fits[-1].reports:
                    self.callbacks.on_report(report)
                return other.model.networks[part.name]
        return None

    def _fit(self, name: str, learner: Learner, score: Callable[[], tuple[Objective, Scores | None]]) -> None:
        # With folds, dev is a check, so it does not pick the weights.
        judge = None if self.recipe.data.folds else score
        settings = self.recipe.train
        self.fits.append(
            fit(name, learner, judge, settings.patience, self.callbacks, settings.weights == "last")
        )

    def _score_spans(self, predict: Callable[[Sequence[str]], TokenPredictions]) -> tuple[Objective, Scores]:
        self._evaluations.append(found := evaluate(predict, self.corpus.inputs, self.decoder_settings))
        return found.objective, found.scores

    def _score_sentences(self, network: Network) -> tuple[Objective, None]:
        # By its own Brier score, not through a tagger, so that it can serve any tagger.
        sentences = self.corpus.dev_sentences
        toxicity = predict_sentences(network, self.tokenizer, [sentence.text for sentence in sentences])
        errors = np.subtract(toxicity, [bool(sentence.spans) for sentence in sentences])
        return Objective(0, -float(np.mean(errors**2))), None

    @property
    def decoder_settings(self) -> DecoderSettings:
        settings = self.recipe.decoder
        if not variant(self.recipe.model.kind).is_baseline:
            return settings
        # A baseline's spans are taken as they come.
        return settings.model_copy(update={"kind": "paper", "fill_gaps": False})
