"""The model variants, by the value of `model.ensemble`. A new one is a file here and an entry below."""

from bertoxic.models.base import Model
from bertoxic.models.late_fusion import LateFusion
from bertoxic.models.multi_task import MultiTask
from bertoxic.models.tagger import Tagger

MODELS: dict[str, type[Model]] = {"none": Tagger, "late_fusion": LateFusion, "multi_task": MultiTask}
