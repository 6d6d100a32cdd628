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
        texts, ids = _texts_and_ids(model_input)
        try:
            posts = self.detector.predict(texts, **options)
        except BertoxicError as error:
            raise _refusal(str(error)) from None
        return [
            ({} if id_ is None else {"id": id_}) | post.to_dict()
            for id_, post in zip(ids, posts, strict=True)
        ]


def _texts_and_ids(model_input: Any) -> tuple[list[Any], list[Any]]:
    """An id is None where the input gives none."""
    from bertoxic.data.files import MAX_POST_CHARACTERS

    texts, ids = _columns(model_input)
    texts = texts.tolist() if hasattr(texts, "tolist") else texts
    if not isinstance(texts, list | tuple):
        raise _refusal(f"The input is a {type(texts).__name__}. {_SHAPES}")
    ids = ids or [item.get("id") if isinstance(item, dict) else None for item in texts]
    if len(ids) != len(texts):
        raise _refusal("The columns `id` and `text` differ in length.")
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
    return texts, ids


def _columns(table: Any) -> tuple[Any, list[Any]]:
    """Its texts and any ids. MLflow's clients send a list as a table whose one column has no name."""
    if isinstance(table, pd.DataFrame):
        names = list(table.columns)
        if names in ([0], ["0"]):
            return table.iloc[:, 0], []
        if names.count("text") == 1:
            ids = table["id"].tolist() if names.count("id") == 1 else []
            return table["text"], [None if pd.isna(each) is True else each for each in ids]
    elif not isinstance(table, dict):
        return table, []
    elif "text" in table:
        texts = [table["text"]] if isinstance(table["text"], str) else table["text"]
        return texts, np.ravel(np.array(table.get("id", []), object)).tolist()
    # Its other names are not shown: in a table without a header, they are posts.
    raise _refusal(f"The table has no `text` column, or has several. {_SHAPES}")


def _refusal(message: str) -> MlflowException:
    # With this error code, a server answers 400.
    return MlflowException.invalid_parameter_value(message)


set_model(ToxicSpans())
