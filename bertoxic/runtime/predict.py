"""Mark the toxic words in comments, and print a line of JSON for each.

python predict.py "What an idiot you are."
python predict.py --threshold 0.5 < comments.txt

From Python: `from predict import predict`, and then `predict(["What an idiot you are."])`.
"""

# An export has this file at its top, beside the model and the package that runs it.

import argparse
import json
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, get_args

FOLDER = Path(__file__).resolve().parent
if str(FOLDER) not in sys.path:
    sys.path.append(str(FOLDER))

from bertoxic.core.errors import BertoxicError  # noqa: E402
from bertoxic.core.spans import MaskUnit  # noqa: E402
from bertoxic.runtime.model import OnnxModel  # noqa: E402
from bertoxic.text.decoding import Decoder  # noqa: E402
from bertoxic.text.predicting import predict_posts  # noqa: E402

LINES_AT_ONCE = 256


def predict(
    texts: Iterable[str],
    threshold: float | None = None,
    *,
    mask: bool = False,
    mask_unit: MaskUnit | None = None,
) -> list[dict[str, Any]]:
    """For each text, in order: its `text`, its toxic `spans` and its `score`.

    Posts whose score is under `threshold` get no span. Unset, it is the model's own.
    `mask` puts stars in the texts: for each toxic word, or for the "sentence" or "post" of `mask_unit`.
    """
    model = _model()
    decoder = Decoder(**model.layout["decoder"]).at(threshold)
    return [post.to_dict() for post in predict_posts(model.predict_tokens, decoder, texts, mask, mask_unit)]


@cache
def _model() -> OnnxModel:
    try:
        return OnnxModel(FOLDER / "model")
    except (OSError, ValueError, KeyError) as error:
        raise BertoxicError(
            f"The model in {FOLDER} is damaged ({error}). Copy the whole folder again."
        ) from None


def _batches_of_standard_input() -> Iterator[list[str]]:
    """A file's lines go in batches, which use all cores. Those of a pipe are answered as they arrive."""
    with open(0, encoding="utf-8-sig", newline="\n", closefd=False) as file:
        size = LINES_AT_ONCE if file.seekable() else 1
        while lines := list(islice(file, size)):
            yield [line.removesuffix("\n").removesuffix("\r") for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="without these, standard input is read")
    parser.add_argument("--threshold", type=float, help="the score from which a post gets a span")
    parser.add_argument("--mask", action="store_true", help="replace the toxic words with *")
    parser.add_argument("--mask-unit", choices=get_args(MaskUnit), help="mask this much for each of them")
    options = parser.parse_intermixed_args()
    if not options.texts and os.isatty(0):
        parser.error("Give a comment, or send one a line to standard input.")
    try:
        for texts in [options.texts] if options.texts else _batches_of_standard_input():
            posts = predict(texts, options.threshold, mask=options.mask, mask_unit=options.mask_unit)
            print("\n".join(map(json.dumps, posts)), flush=True)
    except BertoxicError as error:
        parser.exit(2, f"Error: {error}\n")
    except UnicodeDecodeError:
        parser.exit(2, "Error: Standard input is not UTF-8 text. Save it as UTF-8.\n")
    except BrokenPipeError:
        os._exit(1)  # The reader has left, so an ordinary exit would fail to flush.


if __name__ == "__main__":
    main()
