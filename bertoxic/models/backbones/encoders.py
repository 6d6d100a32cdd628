"""Hugging Face encoders and their tokenizers, by name or from a folder.

transformers takes seconds to import, so that waits until a model has an encoder.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from bertoxic.core.errors import BertoxicError
from bertoxic.models.backbones.hub import encoder_error, is_cached, revision_of
from bertoxic.recipe.layers import Layer, kept_depth
from bertoxic.text.tokens import Tokenizer

# Tests hold each of these against the plain model. Any other family is padded, one post to a row.
PACKED_FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta")
MIN_VOCABULARY = 10

_downloaded: set[tuple[str, str | None]] = set()


def load_encoder(name: str | Path, depth: Layer | None = None) -> Any:
    """The encoder in fp32, on the fast path if its family has one. With `depth`, only its lowest layers."""
    with _explained(name) as transformers:
        # Once fetched, a warm worker does not ask the Hub again for every trial.
        which = str(name), revision_of(name)
        source: dict[str, Any] = _source(name) | {"local_files_only": which in _downloaded}
        config = transformers.AutoConfig.from_pretrained(name, **source)
        has_pooler = can_pack(config) and config.model_type != "distilbert"
        options = {"add_pooling_layer": False} if has_pooler else {}
        # Kernels from the Hub would be code from there, and may round otherwise from one day to the next.
        encoder = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, use_kernels=False, **source, **options
        )
    _downloaded.add(which)
    if depth:
        keep_layers(encoder, kept_depth(depth, str(name), encoder.config.num_hidden_layers))
    return encoder


def keep_layers(encoder: Any, depth: int) -> None:
    """Delete all but the lowest."""
    del layers_of(encoder)[depth:]
    encoder.config.num_hidden_layers = depth
    if getattr(encoder.config, "layer_types", None):
        encoder.config.layer_types = encoder.config.layer_types[:depth]


def can_pack(config: Any) -> bool:
    return config.model_type in PACKED_FAMILIES and not getattr(config, "is_decoder", False)


@dataclass(frozen=True)
class Shape:
    parameters: int
    size: int
    """Parameters outside the embeddings, which is what a token costs."""
    width: int
    depth: int


def shape_of_encoder(name: str) -> Shape:
    """Without loading any weights."""
    with _explained(name) as transformers, torch.device("meta"):
        config = transformers.AutoConfig.from_pretrained(name, **_source(name))
        encoder = transformers.AutoModel.from_config(config, trust_remote_code=False)
    size = encoder.num_parameters(exclude_embeddings=True)
    return Shape(encoder.num_parameters(), size, config.hidden_size, config.num_hidden_layers)


def count_layers(name: str) -> int:
    with _explained(name) as transformers:
        return transformers.AutoConfig.from_pretrained(name, **_source(name)).num_hidden_layers


def layers_of(encoder: Any) -> torch.nn.ModuleList:
    for module in encoder.modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == encoder.config.num_hidden_layers:
            return module
    raise BertoxicError(
        f"The layers of the encoder '{encoder.name_or_path}' cannot be told apart, so none can be frozen. "
        "Fine-tune all of it, or choose another."
    )


def save_encoder(encoder: Any, folder: Path) -> None:
    with quiet_transformers():
        encoder.save_pretrained(folder)


def load_tokenizer(name: str) -> Tokenizer:
    with _explained(name) as transformers:
        if transformers.AutoConfig.from_pretrained(name, **_source(name)).is_encoder_decoder:
            raise ValueError("it is an encoder-decoder model")
        # Otherwise it lists the Hub's files, and retries for over a minute on a machine that is offline.
        is_local = is_cached(name, "tokenizer.json")
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, local_files_only=is_local, **_source(name)
        )
        if not tokenizer.is_fast:
            raise ValueError("its tokenizer gives no character offsets")
        # Where it finds no tokenizer's files, transformers makes one up that has only the special tokens.
        if len(tokenizer) - len(tokenizer.all_special_ids) < MIN_VOCABULARY:
            raise BertoxicError(
                f"The encoder '{name}' has no tokenizer, so every word would be unknown to it. Save its "
                "tokenizer beside it. To start from a detector, name the detector in data.base_model."
            )
        from bertoxic.text.subwords import SubwordTokenizer

        return SubwordTokenizer(tokenizer.backend_tokenizer)


def _source(name: str | Path) -> dict[str, Any]:
    # Left unset, trust_remote_code makes transformers ask at the terminal.
    return {"revision": revision_of(name), "trust_remote_code": False}


@contextmanager
def _explained(name: str | Path) -> Iterator[Any]:
    import transformers

    try:
        with quiet_transformers():
            yield transformers
    except (OSError, ValueError, ImportError) as error:
        raise encoder_error(name, error) from None
    except SafetensorError as error:
        if isinstance(name, Path):  # A part of a detector, which reports its own damage.
            raise
        raise encoder_error(name, error) from None


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide progress bars and the notice that the pretraining heads go unused."""
    from transformers import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
