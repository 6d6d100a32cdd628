"""Give a detector that is being registered the form that will serve it, and measure that form."""

import logging
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from bertoxic.data.splits import Splits
from bertoxic.detector import ONNX_FOLDER, Detector
from bertoxic.export.sample import NoNetworkError, NotExportableError
from bertoxic.export.serving import Form, Served, write_served
from bertoxic.metrics.record import TrainingRecord
from bertoxic.metrics.span_scores import false_alarm_rate, score
from bertoxic.models.hardware.gpus import sees_gpu
from bertoxic.recipe.schema import members_of
from bertoxic.recipe.variants import variant
from search.registry.gate.decision import REPRODUCTION_TOLERANCE


class Staged(NamedTuple):
    folder: Path
    form: Form
    """As it will be served."""
    record: TrainingRecord
    """With the scores of that form."""
    scores_as_trained: bool
    """False if its weights do not give the dev F1 that their training recorded."""

    @property
    def detector(self) -> Detector:
        return self.form.detector

    @property
    def has_onnx(self) -> bool:
        return (self.folder / ONNX_FOLDER).is_dir()


def stage(source: Path, detector: Detector, splits: Splits, folder: Path) -> Staged:
    """Copy the detector from `source` to `folder` with its served form. `detector` is on the CPU, in fp32."""
    # A copy of an earlier version has a form already, but its weights or its threshold may have changed.
    shutil.copytree(source, folder, ignore=lambda where, _: [ONNX_FOLDER] if Path(where) == source else [])
    record = detector.record
    try:
        served = write_served(detector, splits, folder / ONNX_FOLDER, _on_gpu(source, detector))
    except NotExportableError as error:
        if not isinstance(error, NoNetworkError):
            logging.getLogger(__name__).warning("This version will be served through torch, as %s.", error)
        form = Form(Detector.load(folder))
        dev = score(form.predict([post.text for post in splits.dev]), splits.dev)
        alarms = false_alarm_rate(form.predict(splits.harmless_tuning))
        served = Served(form, replace(record, dev=dev, false_alarms_tuning=alarms), {})

    def agrees(form: Form) -> bool:
        return abs(form.f1(splits.dev) - record.dev.f1) <= REPRODUCTION_TOLERANCE + record.rounding

    holds = any(map(agrees, [served.form, *served.tried.values()]))
    if not holds and record.scored_in not in {served.form.detector.precision, *served.tried} - {"int8"}:
        # Rounding alone can flip enough spans to look like a fault, so like is compared with like.
        holds = agrees(Form(Detector.load(source, None, record.scored_in)))
    return Staged(folder, served.form, served.record, holds)


def _on_gpu(source: Path, detector: Detector) -> Detector | None:
    """In fp32 a GPU gives a fine-tuned model's answers, and a CPU would take minutes for them."""
    if any(variant(member.model.kind).fine_tunes for member in members_of(detector.recipe)) and sees_gpu():
        with suppress(torch.OutOfMemoryError):
            return Detector.load(source, "cuda", "fp32")
    return None
