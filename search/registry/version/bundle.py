"""Pack a saved detector as an MLflow model that needs nothing from this installation."""

import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import LoggedModel
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import Array, ColSpec, DataType, Object, ParamSchema, ParamSpec, Property, Schema

import bertoxic
from bertoxic.detector import ONNX_FOLDER, Detector
from bertoxic.recipe.plugins import required_packages
from bertoxic.recipe.schema import Recipe
from bertoxic.recipe.variants import ENSEMBLE, KIND, variant
from bertoxic.training.inputs import operations_in, possible_in
from search.common import internals

REQUIREMENTS = (
    *("confusable-homoglyphs", "mlflow", "nltk", "numpy", "pandas"),
    *("platformdirs", "pydantic", "pyyaml", "tokenizers"),
)
FOR_ONNX = ("onnxruntime",)
FOR_TORCH = ("huggingface_hub", "safetensors", "torch", "transformers")


def upload_bundle(client: MlflowClient, folder: Path, model: LoggedModel, detector: Detector) -> None:
    """MLflow keeps the name of the detector's `folder`, and reads its path as a URI."""
    requirements = sorted(_requirements(folder, detector.recipe))
    identity = Model(model_uuid=model.model_id, model_id=model.model_id, run_id=model.source_run_id)
    with TemporaryDirectory() as scratch:
        bundle = Path(scratch, "model")
        mlflow.pyfunc.save_model(
            bundle,
            mlflow_model=identity,
            python_model=str(Path(__file__).parents[1] / "serving" / "pyfunc_model.py"),
            artifacts={"detector": str(folder)},
            code_paths=[
                str(Path(bertoxic.__file__).parent),
                str(shutil.copy(internals.__file__, Path(scratch, "bertoxic_internals.py"))),
            ],
            model_config={"precision": "auto"},
            signature=_signature(),
            input_example=["What an idiot you are."],
            # No index has a local version such as 2.13.0+cpu.
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in requirements],
        )
        client.log_model_artifacts(model.model_id, str(bundle))
    client.finalize_logged_model(model.model_id, "READY")


def _requirements(folder: Path, recipe: Recipe) -> set[str]:
    kind, possible = variant(recipe.model.kind), possible_in(recipe)
    runtime = FOR_ONNX if (folder / ONNX_FOLDER).is_dir() else FOR_TORCH if kind.network else ()
    # An installed plug-in's name is known only beside its package. Of any other, a model needs only itself.
    names = [name for name in (*possible(ENSEMBLE), *operations_in(possible)) if ":" not in name]
    own = required_packages([*possible(KIND), *names], folder)
    return {*REQUIREMENTS, *runtime, *own, *filter(None, [kind.package])}


def _signature() -> ModelSignature:
    span = Object(
        [
            Property("start", DataType.long),
            Property("end", DataType.long),
            Property("text", DataType.string),
            Property("score", DataType.double),
        ]
    )
    signature = ModelSignature(
        Schema([ColSpec(DataType.string)]),
        Schema(
            [
                ColSpec(DataType.string, "text"),
                ColSpec(Array(span), "spans"),
                ColSpec(DataType.double, "score"),
            ]
        ),
        # Unset, it is the detector's own.
        ParamSchema(
            [
                ParamSpec("threshold", DataType.double, None),
                ParamSpec("mask", DataType.boolean, False),
                ParamSpec("mask_unit", DataType.string, None),
            ]
        ),
    )
    internals.leave_input_unchecked(signature)  # The model checks it.
    return signature
