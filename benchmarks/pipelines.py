"""Time a token-classification pipeline, one post a call, in a process of its own.

    python benchmarks/pipelines.py transformers|optimum CHECKPOINT

For each line of standard input, a JSON list of texts, it prints the CPU seconds of each call. It imports
nothing of this project, since Optimum needs an older transformers than the project does.
"""

import json
import sys
import time
from typing import Any


def pipeline_of(kind: str, checkpoint: str) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    model: Any = checkpoint
    if kind == "optimum":
        import onnxruntime
        from optimum.onnxruntime import ORTModelForTokenClassification

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        model = ORTModelForTokenClassification.from_pretrained(
            checkpoint, export=True, session_options=options
        )
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    return transformers.pipeline(
        "token-classification", model, tokenizer=tokenizer, aggregation_strategy="simple", device="cpu"
    )


def main() -> None:
    results, sys.stdout = sys.stdout, sys.stderr
    pipeline = pipeline_of(*sys.argv[1:])
    for line in sys.stdin:
        seconds = []
        for text in json.loads(line):
            started = time.process_time()
            pipeline(text)
            seconds.append(time.process_time() - started)
        print(json.dumps(seconds), file=results, flush=True)


if __name__ == "__main__":
    main()
