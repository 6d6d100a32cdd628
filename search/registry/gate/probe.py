"""Score a registered model in a process of its own, with its own code and no access to the Hub."""

import errno
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post, Span
from bertoxic.metrics.span_scores import f1_per_post
from search.registry.version.evidence import Result


class ModelFailedError(BertoxicError):
    """A registered model did not load, or did not predict."""


def probe(model_folder: Path, posts: Sequence[Post], label: str) -> list[Result]:
    with TemporaryDirectory() as scratch:
        texts, answer = Path(scratch, "texts.json"), Path(scratch, "answer.json")
        texts.write_text(json.dumps([post.text for post in posts]))
        script = Path(__file__).with_name("probe_main.py")
        # -B writes no bytecode into the stored model; -P keeps the script's neighbours off the import path.
        done = subprocess.run(
            [sys.executable, "-B", "-P", script, model_folder, texts, answer],
            cwd=scratch,
            env=os.environ | {"HF_HUB_OFFLINE": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
        if done.returncode < 0 or os.strerror(errno.ENOSPC) in done.stderr:
            # No verdict on the model, which would stand in its history.
            raise BertoxicError(
                f"The check of {label.lower()} was killed, or ran out of disk. Free memory and disk."
            )
        if done.returncode:
            last_words = done.stderr.strip().rpartition("\n")[2][:300]
            cause = last_words.rstrip(".") or f"exit status {done.returncode}"
            raise ModelFailedError(f"{label} does not run when loaded from the registry ({cause}).")
        answers = json.loads(answer.read_bytes())
    predicted = [
        Post(row["text"], tuple(Span(span["start"], span["end"]) for span in row["spans"])) for row in answers
    ]
    return list(map(Result, posts, f1_per_post(predicted, posts), (row["trained_on"] for row in answers)))
