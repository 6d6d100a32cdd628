"""Load a registered model as its users do: MODEL_FOLDER. Answer each line of JSON texts with their seconds.

This runs as a script and imports no `bertoxic`, so that the copy inside the model is the one that runs.
"""

import json
import os
import sys
from time import perf_counter
from typing import TextIO

import mlflow.pyfunc

# A shorter turn would measure the operating system's scheduler.
TURN_SECONDS = 0.3


def main(folder: str, answers: TextIO) -> None:
    model = mlflow.pyfunc.load_model(folder)
    for line in sys.stdin:
        texts, calls, start = json.loads(line), 0, perf_counter()
        while (seconds := perf_counter() - start) < TURN_SECONDS or not calls:
            model.predict(texts)
            calls += 1
        print(seconds / calls, file=answers, flush=True)


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # What a library prints is no answer.
        try:
            main(sys.argv[1], answers)
        except Exception as error:
            print(ascii(error)[:300], file=answers)
