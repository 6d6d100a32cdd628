"""Train a recipe's model: its networks, the members of its vote, or its word model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch

from bertoxic.detector import Detector
from bertoxic.metrics.span_scores import Objective, Scores
from bertoxic.models.base import Learner, Model, Part, part_fingerprints, parts_of
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import FeatureStore, Network
from bertoxic.models.neural import NeuralModel
from bertoxic.models.vote import Vote, cascade_of, member_name, weights_of
from bertoxic.models.word_adapter import WordAdapter, check_word_model
from bertoxic.recipe.plugins import seeded
from bertoxic.recipe.schema import DecoderSettings, Recipe, members_of, method_of, own_settings
from bertoxic.recipe.variants import variant
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.predicting import predict_sentences, predict_tokens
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
    """The trainers of a vote's members add to the same list."""
    _evaluations: list[Evaluation] = field(default_factory=list)

    def train(self) -> Model:
        recipe = self.recipe
        if not variant(recipe.model.kind).network:
            return self._word_model()
        if method_of(recipe) == "vote":
            numbered = enumerate(members_of(recipe), start=1)
            members = [self._member(member_name(number), member) for number, member in numbered]
            return Vote(members, weights_of(recipe), cascade_of(recipe))
        networks = {part.name: self._network(part) for part in parts_of(recipe)}
        return NeuralModel(networks, tokenizer_for(recipe, self.corpus), self.corpus.splitter)

    def _word_model(self) -> WordAdapter:
        recipe, corpus = self.recipe, self.corpus
        plugin = corpus.inputs.plugin(str(variant(recipe.model.kind).model))
        posts = [each.post(recipe, corpus) for each in span_sources(recipe, corpus) if not each.is_flagged]
        check_word_model(plugin, own_settings(recipe))
        with plugin.imported() as word_model, seeded(recipe.train.seed):
            torch.default_generator.manual_seed(recipe.train.seed)
            adapter = WordAdapter(recipe, plugin, word_model(**own_settings(recipe)))
            adapter.model.seed = recipe.train.seed
            # The spaCy baseline leaves its steps to our loop, which keeps the weights that are best on dev.
            if isinstance(learner := adapter.model.fit(posts), Learner):
                self._fit(recipe.model.kind, learner, partial(self._score_spans, adapter.predict_tokens))
        return adapter

    def _network(self, part: Part) -> Network:
        network = (self._take_over(part) or self._train(part)).with_cache(self.cache)
        if variant(self.recipe.model.kind).uses_gpu:
            network.device = self.device
        return network

    def _member(self, name: str, recipe: Recipe) -> Model:
        callbacks = self.callbacks.of_member(name)
        member = replace(self, recipe=recipe, callbacks=callbacks, fits=[])
        model = member.train()
        self.fits += [
            replace(run, reports=[each.of_member(name) for each in run.reports]) for run in member.fits
        ]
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
        recipe = self.recipe
        device = device_for(recipe, self.corpus, str(self.device.place))
        name = part.fingerprint(recipe)
        is_first_half = self.is_fold and variant(recipe.model.kind).fine_tunes
        is_second_half = not self.is_fold and name in self.fold_average
        schedule = halved(recipe) if is_first_half or is_second_half else recipe
        learner = new_learner(schedule, self.corpus, part, device, self.cache)
        network = learner.network
        if is_second_half:
            learner.load_weights(self.fold_average[name])
        if "tokens" in part.heads:
            predict = partial(predict_tokens, network, tokenizer_for(recipe, self.corpus))
            self._fit(part.name, learner, partial(self._score_spans, predict))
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
                assert isinstance(other.model, NeuralModel)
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
        tokenizer = tokenizer_for(self.recipe, self.corpus)
        toxicity = predict_sentences(network, tokenizer, [sentence.text for sentence in sentences])
        errors = np.subtract(toxicity, [bool(sentence.spans) for sentence in sentences])
        return Objective(0, -float(np.mean(errors**2))), None

    @property
    def decoder_settings(self) -> DecoderSettings:
        settings = self.recipe.decoder
        if not variant(self.recipe.model.kind).is_baseline:
            return settings
        # A baseline's spans are taken as they come.
        return settings.model_copy(update={"kind": "paper", "fill_gaps": False})
