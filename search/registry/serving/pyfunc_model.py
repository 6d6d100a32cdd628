"""The registered model. MLflow copies this file into every version, beside the `bertoxic` package."""

import sys
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

_SHAPES = "Give a list of strings, or a table with strings in its `text` column."


class ToxicSpans(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        from bertoxic import Detector

        self.detector = Detector.load(
            context.artifacts["detector"], precision=context.model_config["precision"]
        )
        if "mlflow.pyfunc.scoring_server.app" in sys.modules:
            # This process serves this model alone. The module is a copy of search/common/internals.py.
            from bertoxic_internals import serve_tables_and_short_errors

            serve_tables_and_short_errors()

    # Lists arrive here too. Under a list[str] hint MLflow would read a frame's first column, not `text`.
    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> list[dict[str, Any]]:
        from bertoxic import BertoxicError

        options = {
            name: params[name] for name in ("threshold", "mask", "mask_unit") if name in (params or {})
        }
        try:
            posts = self.detector.predict(_texts(model_input), **options)
        except BertoxicError as error:
            raise _refusal(str(error)) from None
        ids = _ids(model_input) or [None] * len(posts)
        if len(ids) != len(posts):
            raise _refusal("The columns `id` and `text` differ in length.")
        return [
            ({} if id_ is None else {"id": id_}) | post.to_dict()
            for id_, post in zip(ids, posts, strict=True)
        ]


def _ids(model_input: Any) -> list[Any]:
    """For each post its `id` or None, or nothing if the input has none."""
    if isinstance(model_input, dict) and "id" in model_input:
        model_input = [{"id": each} for each in np.ravel(np.array(model_input["id"], object)).tolist()]
    if isinstance(model_input, pd.DataFrame):
        ids = model_input["id"].tolist() if list(model_input.columns).count("id") == 1 else []
        return [None if pd.isna(each) is True else each for each in ids]
    records = model_input if isinstance(model_input, list | tuple) else []
    return [each.get("id") if isinstance(each, dict) else None for each in records]


def _texts(model_input: Any) -> list[Any]:
    from bertoxic.data.files import MAX_POST_CHARACTERS

    texts = _column(model_input)
    texts = texts.tolist() if hasattr(texts, "tolist") else texts
    if not isinstance(texts, list | tuple):
        raise _refusal(f"The input is a {type(texts).__name__}. {_SHAPES}")
    texts = [item.get("text", item) if isinstance(item, dict) else item for item in texts]
    # The detector answers for a missing text, and refuses any other that is no string.
    for number, text in enumerate(texts, 1):
        if isinstance(text, dict):
            raise _refusal(f"Record number {number} has no `text`. {_SHAPES}")
        if isinstance(text, str) and len(text) > MAX_POST_CHARACTERS:
            raise _refusal(
                f"Text number {number} has {len(text):,} characters, which is over the limit "
                f"of {MAX_POST_CHARACTERS:,}. Split it into several."
            )
    return texts


def _column(table: Any) -> Any:
    """The texts of a table. MLflow's clients send a list as a table whose one column has no name."""
    if isinstance(table, pd.DataFrame):
        names = list(table.columns)
        if names in ([0], ["0"]):
            return table.iloc[:, 0]
        if names.count("text") == 1:
            return table["text"]
    elif isinstance(table, dict):
        if "text" in table:
            return [table["text"]] if isinstance(table["text"], str) else table["text"]
    else:
        return table
    # Its other names are not shown: in a table without a header, they are posts.
    raise _refusal(f"The table has no `text` column, or has several. {_SHAPES}")


def _refusal(message: str) -> MlflowException:
    # With this error code, a server answers 400.
    return MlflowException.invalid_parameter_value(message)


set_model(ToxicSpans())
