"""Whether an encoder can be had. This imports no torch, so a wrong name shows at once."""

from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download

from bertoxic.core.errors import BertoxicError

CONFIG_FILE = "config.json"


def check_encoder(name: str) -> None:
    try:
        (Path(name) / CONFIG_FILE).stat() if Path(name).is_dir() else _fetch_config(name)
    except (OSError, ValueError) as error:
        raise encoder_error(name, error) from None


def encoder_error(name: str | Path, error: Exception) -> BertoxicError:
    if Path(name).is_dir() and any(
        (folder / "detector.json").is_file() for folder in (Path(name), *Path(name).parents[:1])
    ):
        return BertoxicError(
            f"'{name}' belongs to a detector, and is no encoder with a tokenizer of its own. "
            "To start from a detector, name the detector in data.base_model."
        )
    cause = str(error).strip().splitlines()[0].rstrip(".")
    return BertoxicError(
        f"Cannot load the encoder '{name}': {cause}. "
        "Give a model that huggingface.co serves to this machine, or a folder saved by transformers."
    )


@cache
def _fetch_config(name: str) -> None:
    hf_hub_download(name, CONFIG_FILE)
