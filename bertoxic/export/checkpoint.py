"""The transformers export: a token-classification checkpoint, which `pipeline` opens."""

import json
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForTokenClassification

from bertoxic.detector import Detector
from bertoxic.export.folders import CARD_FILE, about, drafted
from bertoxic.export.sample import NoNetworkError, NotExportableError, check_same
from bertoxic.export.serving import scores_in_words
from bertoxic.models.backbones.encoders import quiet_transformers
from bertoxic.models.network import Network
from bertoxic.models.neural import TOKENIZER_FILE, NeuralModel
from bertoxic.recipe.schema import method_of
from bertoxic.recipe.variants import variant
from bertoxic.text.decoding import Decoder, TokenPredictions
from bertoxic.text.predicting import windows_of
from bertoxic.text.tokens import Tokenizer

LABELS = {0: "O", 1: "toxic"}
_REFUSED_ENSEMBLES = {
    "vote": "a vote averages several networks, and a checkpoint holds one",
    "late_fusion": "late fusion needs a second network, which judges sentences, and a checkpoint holds one",
}


def export_checkpoint(source: Path, output: Path) -> str:
    """Export the detector in the folder `source`. Returns how its decoder differs from the pipeline's."""
    with drafted(output) as draft, quiet_transformers():
        detector = Detector.load(source, "cpu", "fp32")
        model = _single_tagger(detector)
        network = model.all_networks()[0]
        _classifier_of(network).save_pretrained(draft)
        _save_tokenizer(model.tokenizer, network, draft)
        saved = AutoModelForTokenClassification.from_pretrained(draft)
        check_same(
            model.predict_tokens,
            lambda texts: _predict(saved, model.tokenizer, network, texts),
            form="transformers' token classifier",
        )
        (draft / CARD_FILE).write_text(_card(detector, network.window), encoding="utf-8")
    return (
        "`pipeline` gives the model's own probabilities, but marks each token over 0.5. "
        f"{_rule(detector.decoder)} {CARD_FILE} has the other differences."
    )


def _single_tagger(detector: Detector) -> NeuralModel:
    if reason := _REFUSED_ENSEMBLES.get(method_of(detector.recipe)):
        raise NotExportableError(reason)
    if not isinstance(detector.model, NeuralModel):
        raise NoNetworkError
    if not variant(detector.recipe.model.kind).fine_tunes:
        raise NotExportableError(
            "it has layers of its own, and transformers' classifier is one linear layer on an encoder"
        )
    return detector.model


@torch.no_grad()
def _classifier_of(network: Any) -> Any:
    config = deepcopy(network.encoder.config)
    config.id2label, config.label2id = LABELS, {label: number for number, label in LABELS.items()}
    is_modernbert = config.model_type == "modernbert"
    if is_modernbert:
        config.classifier_activation, config.classifier_bias = "linear", False
    try:
        model = AutoModelForTokenClassification.from_config(config)
        model.base_model.load_state_dict(
            network.encoder.state_dict(), strict=False
        )  # Ours may have a pooler.
        model.classifier.load_state_dict(network.heads["tokens"].state_dict())
    except (ValueError, AttributeError, RuntimeError):
        raise NotExportableError(
            f"transformers has no linear token classifier for encoders of the type {config.model_type}"
        ) from None
    if is_modernbert:
        # Its classifier begins with a linear layer and a norm. These take over the encoder's last norm.
        torch.nn.init.eye_(model.head.dense.weight)
        model.head.norm.load_state_dict(model.base_model.final_norm.state_dict())
        model.base_model.final_norm.reset_parameters()
    return model


def _save_tokenizer(tokenizer: Tokenizer, network: Any, folder: Path) -> None:
    (folder / TOKENIZER_FILE).write_bytes(content := tokenizer.to_json())
    stored = json.loads(content)
    added = {token["id"]: token["content"] for token in stored["added_tokens"]}
    special = {
        "pad_token": added.get(network.encoder.config.pad_token_id),
        "cls_token": added.get(next(iter(tokenizer.prefix), None)),
        "sep_token": added.get(next(iter(tokenizer.suffix), None)),
        "unk_token": stored["model"].get("unk_token") or added.get(stored["model"].get("unk_id")),
    }
    settings = {
        # An encoder's own class would rebuild the tokenizer from its defaults, such as lower case.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": network.window,
        "split_special_tokens": True,
        **{name: token for name, token in special.items() if token},
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=1), encoding="utf-8")


@torch.no_grad()
def _predict(model: Any, tokenizer: Tokenizer, network: Network, texts: Sequence[str]) -> TokenPredictions:
    tokens = tokenizer.encode(texts)
    read = windows_of(texts, tokens, tokenizer, network.window, network.context)
    logits = [model(input_ids=torch.from_numpy(ids).long()[None]).logits[0] for ids in read.each(read.ids)]
    return TokenPredictions.of(tokens, [torch.cat(logits).softmax(-1)[:, 1].numpy()[read.is_own]])


def _rule(decoder: Decoder) -> str:
    if decoder.kind == "paper":
        what = "each word that has a token" if decoder.whole_words else "each token"
        return f"Our decoder marks {what} at {decoder.threshold:g} or over."
    return (
        f"Our decoder marks nothing in a {decoder.scope} whose highest probability is under "
        f"{decoder.floor:g}, and otherwise each word with at least {decoder.ratio:g} times that probability."
    )


def _card(detector: Detector, window: int) -> str:
    gaps = "with" if detector.decoder.fill_gaps else "without"
    phrases = len(detector.decoder.allow + detector.decoder.deny)
    return f"""\
---
library_name: transformers
pipeline_tag: token-classification
---

# Toxic spans

This model marks the toxic words in a comment. Its labels are `O` and `toxic`.

```python
from transformers import pipeline

mark = pipeline("token-classification", model="PATH/TO/THIS/FOLDER", aggregation_strategy="simple")
mark("What an idiot you are.")
```

## How BERToxic Search's own spans differ

The pipeline gives the same probabilities, but makes other spans of them. An export with `--format onnx`
carries our decoder.

- The pipeline marks each token over 0.5. {_rule(detector.decoder)}
- We give it one {detector.recipe.model.context} at a time, so do the same to get our probabilities.
- The pipeline knows none of the model's allowed and denied phrases, of which there are {phrases:,}.
- We mark neighbouring words {gaps} the space between them.
- The pipeline reads only the first {window} tokens, unless you give it a `stride`. We read a long post in
  overlapping windows.
- Before we tokenise, we drop invisible characters, give letters their ordinary forms, and set emoji apart
  from words. For a post with such characters, the probabilities differ too.

## Scores

These are from our decoder, and do not hold for the pipeline's spans.
{scores_in_words(detector, detector.record, None)}

{about(detector.recipe)}"""
