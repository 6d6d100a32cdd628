"""What the training of any model variant is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from bertoxic.detector import Detector
from bertoxic.devices import Device
from bertoxic.models.base import Model
from bertoxic.training.assessment import Assessment
from bertoxic.training.corpus import Corpus
from bertoxic.training.loop import Fit, Supervision


@dataclass(frozen=True)
class Workshop:
    corpus: Corpus
    device: Device
    supervision: Supervision
    donors: Sequence[Detector]
    """A network that one of these trained the same way is taken over."""

    @property
    def scoring_device(self) -> Device:
        """A GPU's half precision rounds unlike any other machine's, and its fp32 is quick enough to score."""
        return replace(self.device, precision="fp32") if self.device.is_gpu else self.device


class Trained(NamedTuple):
    model: Model
    fits: list[Fit]
    assessment: Assessment | None = None
    """Of the whole model, if training has already made one."""
