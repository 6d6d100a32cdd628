"""The registered model. MLflow copies this file into every version, beside the `bertoxic` package."""

from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext


class ToxicSpans(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        from bertoxic import Detector

        self.detector = Detector.load(
            context.artifacts["detector"], precision=context.model_config["precision"]
        )

    # Lists arrive here too. Under a list[str] hint MLflow would read a frame's first column, not `text`.
    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> list[dict[str, Any]]:
        return [post.to_dict() for post in self.detector.predict(_texts(model_input))]


def _texts(model_input: Any) -> list[str]:
    if isinstance(model_input, pd.DataFrame):
        if "text" not in model_input.columns:
            raise _refusal(f"The DataFrame has no `text` column, only {list(model_input.columns)}.")
        model_input = model_input["text"]
    texts = model_input.tolist() if hasattr(model_input, "tolist") else model_input
    if not isinstance(texts, list | tuple):
        raise _refusal(f"The input is a {type(model_input).__name__}.")
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise _refusal(f"Post {position} is a {type(text).__name__}.")
    return list(texts)


def _refusal(cause: str) -> MlflowException:
    # With this error code, a server answers 400.
    return MlflowException.invalid_parameter_value(
        f"{cause} Give a list of strings, or a DataFrame with strings in its `text` column."
    )


set_model(ToxicSpans())
