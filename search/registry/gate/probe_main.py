"""Load a registered model as its users do, and predict: MODEL_FOLDER TEXTS_FILE ANSWER_FILE.

This runs as a script and imports no `bertoxic`, so that the copy inside the model is the one that runs.
"""

import json
import os
import sys
from pathlib import Path

import mlflow.pyfunc


def main(folder: str, texts_file: str, answer_file: str) -> None:
    texts = json.loads(Path(texts_file).read_bytes())
    # The figures of a version with an ONNX form are that form's, so it is checked also where there is a GPU.
    if has_onnx := Path(folder, "artifacts", "detector", "onnx").is_dir():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    model = mlflow.pyfunc.load_model(folder)
    detector = model.unwrap_python_model().detector
    if not has_onnx and detector.precision != detector.record.scored_in:
        # Rounding alone can flip enough spans to look like a fault, so like is compared with like.
        model = mlflow.pyfunc.load_model(folder, model_config={"precision": detector.record.scored_in})
    answers = [post | {"trained_on": detector.trained_on(post["text"])} for post in model.predict(texts)]
    Path(answer_file).write_text(json.dumps(answers))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        # The last line becomes the reason in the history, so it must hold the whole cause.
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))
