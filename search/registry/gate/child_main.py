"""Load the registered model in a folder as its users do, and answer each line `[task, texts]`.

This runs as a script and imports no `bertoxic`, so that the copy inside the model is the one that runs.
"""

import gc
import json
import os
import sys
from collections.abc import Iterator
from time import perf_counter
from typing import Any

# A shorter turn would measure the operating system's scheduler.
TURN_SECONDS = 0.3


def answers(folder: str) -> Iterator[Any]:
    from mlflow.pyfunc import load_model

    model = load_model(folder)
    for task, texts in map(json.loads, sys.stdin):
        if task == "predict as trained":
            # Rounding alone can flip enough spans to look like a fault, so like is compared with like.
            detector = model.unwrap_python_model().detector
            if detector.precision != detector.record.scored_in:
                model = load_model(folder, model_config={"precision": detector.record.scored_in})
        start, calls = perf_counter(), 1
        posts = model.predict(texts)
        while task == "time" and perf_counter() - start < TURN_SECONDS:
            model.predict(texts)
            calls += 1
        yield (perf_counter() - start) / calls if task == "time" else posts


if __name__ == "__main__":
    gc.set_threshold(200_000)  # Or a fifth of the time goes to looking for garbage.
    with os.fdopen(os.dup(1), "w") as parent:
        os.dup2(2, 1)  # What a library prints is no answer.
        try:
            for answer in answers(sys.argv[1]):
                print(json.dumps([answer, None]), file=parent, flush=True)
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".")
            print(json.dumps([None, cause]), file=parent)
