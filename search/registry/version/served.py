"""Give a detector that is being registered the form that will serve it, and that its card is measured on."""

import logging
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from bertoxic.core.spans import Post
from bertoxic.data.splits import Splits
from bertoxic.detector import ONNX_FOLDER, Detector
from bertoxic.export.sample import NotExportableError
from bertoxic.export.serving import Form, Served, write_served
from search.registry.gate.decision import REPRODUCTION_TOLERANCE


@dataclass(eq=False)
class _Measured(Detector):
    """Does not predict the harmless tuning posts again."""

    tuning: dict[tuple[str, ...], list[Post]] = field(default_factory=dict)

    def predict(self, texts: Iterable[str], threshold: float | None = None, **options: Any) -> list[Post]:
        asked = tuple(texts)
        known = self.tuning.get(asked) if threshold is None and not options else None
        return known or super().predict(asked, threshold, **options)


def as_served(source: Path, detector: Detector, splits: Splits, folder: Path) -> Detector:
    """Copy the detector from `source` to `folder` with its served form, and return it as it will be served.

    `detector` is on the CPU, in fp32. The one returned has the scores of that form in its record.
    """
    # A copy of an earlier version has a form already, but its weights or its threshold may have changed.
    shutil.copytree(source, folder, ignore=lambda where, _: [ONNX_FOLDER] if Path(where) == source else [])
    try:
        served = write_served(detector, splits, folder / ONNX_FOLDER)
    except NotExportableError as error:
        if error.has_transformer:
            logging.getLogger(__name__).warning("This version will be served through torch, as %s.", error)
        return Detector.load(folder)
    # Scores that the weights do not give stay in the record, where the card and the gate will find them out.
    holds = _scores_as_recorded(served, detector, source, splits)
    record = served.record if holds else replace(detector.record, scored_in=served.record.scored_in)
    own = {each.name: getattr(served.form.detector, each.name) for each in fields(Detector)}
    own["record"] = record
    tuning = {tuple(splits.harmless_tuning): served.form.predict(splits.harmless_tuning)}
    return _Measured(**own, tuning=tuning)


def _scores_as_recorded(served: Served, detector: Detector, source: Path, splits: Splits) -> bool:
    record = detector.record

    def agrees(form: Form) -> bool:
        return abs(form.f1(splits.dev) - record.dev.f1) <= REPRODUCTION_TOLERANCE

    if agrees(served.form) or any(map(agrees, served.tried.values())):
        return True
    # Rounding alone can flip enough spans to look like a fault, so like is compared with like.
    return record.scored_in != "fp32" and agrees(Form(Detector.load(source, None, record.scored_in)))
