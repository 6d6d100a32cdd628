"""Whether an encoder can be had, and at which revision. Without torch, so a wrong name shows at once."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

from bertoxic.core.errors import BertoxicError

CONFIG_FILE = "config.json"
# What transformers looks for. An index lists the shards of a large model.
WEIGHTS_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)

# For each encoder's name on the Hub, a commit.
Revisions = dict[str, str]

_pinned: ContextVar[Revisions] = ContextVar("pinned")


class LoginError(BertoxicError):
    """The Hub does not give this machine's account, if it has one, the encoder."""


def check_encoder(name: str, needs_weights: bool = True) -> None:
    """A training that starts from a base model has the weights from there."""
    try:
        if Path(name).is_dir():
            (Path(name) / CONFIG_FILE).stat()
        else:
            _fetch_config(name)
        if needs_weights and not _has_weights(name):
            raise ValueError("it has no weights for torch")
    except (OSError, ValueError) as error:
        raise encoder_error(name, error) from None


def current_revisions(names: Iterable[str]) -> Revisions:
    """Those that the Hub serves now, or without it those of this machine's cache. A folder has none."""
    revisions = {}
    for name in dict.fromkeys(names):
        try:
            if not Path(name).is_dir():
                # The cache keeps each commit's files in a folder of that name.
                revisions[name] = Path(hf_hub_download(name, CONFIG_FILE)).parent.name
        except (OSError, ValueError) as error:
            raise encoder_error(name, error) from None
    return revisions


@contextmanager
def encoders_at(revisions: Revisions) -> Iterator[None]:
    """Within it, these names mean these commits, whatever the Hub has gained since."""
    token = _pinned.set(revisions)
    try:
        yield
    finally:
        _pinned.reset(token)


def revision_of(name: str | Path) -> str | None:
    return _pinned.get({}).get(str(name))


def is_cached(name: str, file: str) -> bool:
    return Path(name).is_dir() or isinstance(
        try_to_load_from_cache(name, file, revision=revision_of(name)), str
    )


def encoder_error(name: str | Path, error: Exception) -> BertoxicError:
    if Path(name).is_dir() and any(
        (folder / "detector.json").is_file() for folder in (Path(name), *Path(name).parents[:1])
    ):
        return BertoxicError(
            f"'{name}' belongs to a detector, and is no encoder with a tokenizer of its own. "
            "To start from a detector, name the detector in data.base_model."
        )
    if _is_refusal(error):
        return LoginError(
            f"The encoder '{name}' is gated or private, or its name is misspelt. Ask for access at "
            f"https://huggingface.co/{name}, and run `hf auth login` or set HF_TOKEN on every machine that "
            "trains. `bertoxic submit --env HF_TOKEN` hands it to a cluster."
        )
    if "trust_remote_code" in str(error):
        return BertoxicError(
            f"The encoder '{name}' brings code of its own, which is never run here. "
            "Choose one whose architecture transformers knows."
        )
    # Without the package, transformers takes such a tokenizer's file for tiktoken's, and asks for that.
    if re.search(r"(?i)sentencepiece|tiktoken|\.model\b", str(error)) and not find_spec("sentencepiece"):
        return BertoxicError(
            f"The tokenizer of '{name}' needs SentencePiece. Install it with `pip install sentencepiece`."
        )
    cause = str(error).strip().splitlines()[0].rstrip(".")
    if revision := revision_of(name):
        return BertoxicError(
            f"Cannot load the encoder '{name}' at its revision {revision}: {cause}. Let this machine reach "
            f"huggingface.co, or fill its cache with `hf download {name} --revision {revision}`."
        )
    return BertoxicError(
        f"Cannot load the encoder '{name}': {cause}. "
        "Give a model that huggingface.co serves to this machine, or a folder saved by transformers."
    )


def _is_refusal(error: BaseException | None) -> bool:
    """transformers wraps the Hub's errors in its own."""
    if isinstance(error, HfHubHTTPError):
        return error.response.status_code in (401, 403)
    return error is not None and _is_refusal(error.__cause__)


@cache
def _fetch_config(name: str) -> None:
    hf_hub_download(name, CONFIG_FILE)


def _has_weights(name: str) -> bool:
    if Path(name).is_dir():
        return any((Path(name) / file).is_file() for file in WEIGHTS_FILES)
    return download_bytes(name) is not None


def download_bytes(name: str) -> int | None:
    """What is yet to be downloaded of its weights. None if it has none for torch."""
    # The cache comes first, as a machine that is offline retries for long.
    return 0 if any(is_cached(name, file) for file in WEIGHTS_FILES) else _size_on_hub(name)


@cache
def _size_on_hub(name: str) -> int | None:
    for file in WEIGHTS_FILES:
        with suppress(RemoteEntryNotFoundError):
            return hf_hub_download(name, file, dry_run=True).file_size
    return None
