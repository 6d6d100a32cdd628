"""The model that a search starts from: it travels from the driver to the workers."""

from pathlib import Path

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import home
from bertoxic.detector import Detector
from bertoxic.training.inputs import Inputs
from bertoxic.training.warm_start import weights_version
from search.common.scratch import scratch_folder
from search.registry.serving.loading import detector_folder, is_saved_detector

# A saved detector: each file's content, by its path in the folder.
Files = dict[str, bytes]


def pack_base(inputs: Inputs) -> Files:
    """Workers need neither the registry nor the driver's disk."""
    if inputs.base_model is None:
        return {}
    name, version = inputs.base_model
    folder = _moved_with_home(name, version) or detector_folder(name)
    if not _has_version(folder, version):
        raise BertoxicError(
            f"The base model {name} is not the one that this search began with. Put that one back."
        )
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _moved_with_home(name: str, version: str) -> Path | None:
    """Where this home has it, if the model is one that a search in an earlier home had kept."""
    inside = Path(name).parts[-4:]
    folder = home().joinpath(*inside)
    is_kept = inside[::2] == ("searches", "models") and is_saved_detector(folder)
    return folder if is_kept and _has_version(folder, version) else None


def _has_version(folder: Path, version: str) -> bool:
    return weights_version(Detector.load(folder, "cpu")) == version


def unpack_base(files: Files) -> Detector:
    with scratch_folder() as scratch:
        for name, content in files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(content)
        return Detector.load(scratch, "cpu")
