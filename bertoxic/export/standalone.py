"""The ONNX export: the served form of a detector, with a copy of the code that runs it."""

import logging
import re
import shutil
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, files, version
from pathlib import Path

import bertoxic
from bertoxic.core.errors import BertoxicError
from bertoxic.detector import ONNX_FOLDER, Detector, check_splits, splits_of
from bertoxic.export.folders import CARD_FILE, about, drafted
from bertoxic.runtime.model import read_layout
from bertoxic.text.decoding import Decoder

# Under the product's own name, the copy would hide an installed bertoxic from a program that imports both.
PACKAGE = "bertoxic_runtime"
MODULES = (
    "upgrades.py",
    "core/errors.py",
    "core/spans.py",
    "text/*.py",
    "runtime/graphs.py",
    "runtime/model.py",
)
# How many leading parts of its version a library must keep: some change their interface in minor ones.
LIBRARIES = {"confusable-homoglyphs": 1, "numpy": 1, "onnxruntime": 1, "nltk": 2, "tokenizers": 2}
SOURCE = Path(bertoxic.__file__).parent


def export_onnx(source: Path, output: Path) -> str:
    """Export the detector in the folder `source`. Returns what its card says of its form."""
    with drafted(output) as draft:
        detector = Detector.load(source)
        served = source / ONNX_FOLDER
        # A registered version is handed out as it is served, so that both give the same answers.
        if served.is_dir() and Decoder(**read_layout(served)["decoder"]) == detector.decoder:
            shutil.copytree(served, draft / "model")
        else:
            _convert(source, draft / "model")
        layout = read_layout(draft / "model")
        _copy_code(draft)
        uses_nltk = any(len(member["networks"]) > 1 for member in layout["members"])
        pins = [_pin(name, parts) for name, parts in LIBRARIES.items() if name != "nltk" or uses_nltk]
        (draft / "requirements.txt").write_text("".join(pins), encoding="utf-8")
        (draft / CARD_FILE).write_text(_card(detector, layout), encoding="utf-8")
    return layout["form"]


def _convert(source: Path, folder: Path) -> None:
    from bertoxic.export.serving import write_served

    detector = Detector.load(source, "cpu", "fp32")
    try:
        splits = check_splits(detector, splits_of(detector))
    except BertoxicError as error:
        logging.getLogger(__name__).warning("The model's own posts are not at hand. %s", error)
        splits = None
    write_served(detector, splits, folder)


def _pin(library: str, parts: int) -> str:
    """No earlier release than the one that was checked here, which may lack an operator."""
    return f"{library}~={'.'.join([*version(library).split('.')[:2], '0'][: parts + 1])}\n"


def _copy_code(folder: Path) -> None:
    package = folder / PACKAGE
    for module in (each for pattern in MODULES for each in SOURCE.glob(pattern)):
        target = package / module.relative_to(SOURCE)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.with_name("__init__.py").touch()
        _copy(module, target)
    _copy(SOURCE / "runtime" / "predict.py", folder / "predict.py")
    with suppress(PackageNotFoundError):
        for file in files("bertoxic-search") or []:
            if file.name == "LICENSE":
                shutil.copyfile(str(file.locate()), package / "LICENSE.txt")


def _copy(source: Path, target: Path) -> None:
    code = re.sub(r"(?m)^( *from )bertoxic\.", rf"\1{PACKAGE}.", source.read_text(encoding="utf-8"))
    target.write_text(code, encoding="utf-8")


def _card(detector: Detector, layout: dict) -> str:
    return f"""\
# Toxic spans

This model marks the toxic words in a comment. It needs Python 3.11 or later, and no GPU or network.

```sh
pip install -r requirements.txt
python predict.py "What an idiot you are."
python predict.py --mask < comments.txt
```

It prints a line of JSON for each comment, with its `text`, its `spans` and its `score`. A span has `start`,
`end`, `text` and `score`. Offsets count code points, and the end is not in the span.

A comment gets spans if its score is {detector.decoder.post_threshold:g} or more. A higher `--threshold` gives
fewer false alarms, and misses more abuse. With this folder on Python's path, you can import the same:

```python
from predict import predict

predict(["What an idiot you are."], threshold=0.5)
```

It uses all cores, or as many as `OMP_NUM_THREADS` says. A comment's answer never depends on the others.

## Scores

{layout["scores"]}

{layout["form"]}

{about(detector.recipe)}
The code is under the MIT licence.
"""
