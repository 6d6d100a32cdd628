"""The searches that `benchmarks.searching` times. Each imports only what its own user would."""

import json
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TRIALS, EPOCHS, LOOKS = 100, 2, 8
LEARNING_RATES, BATCH_SIZES, WEIGHT_DECAYS = (3e-5, 3e-4), (16, 32), (0.0, 0.1)
# As with our median pruner, the weaker half stops at a quarter of the run, and again at a half.
ASHA = {"max_t": LOOKS, "grace_period": LOOKS // 4, "reduction_factor": 2}


def note_score(folder: Path, trial: str, f1: float) -> None:
    with (folder / "scores.jsonl").open("a") as file:
        file.write(json.dumps({"trial": trial, "f1": f1}) + "\n")


def ours(sampler: str, seed: int, folder: Path) -> None:
    from search.api import Launch, search_space
    from search.store.runs import Run
    from search.tracking.observer import Observer

    class Scorekeeper(Observer):
        def on_run(self, run: Run) -> None:
            if run.dev_f1 is not None:
                note_score(folder, run.id, run.dev_f1)

    settings = {
        "seed": seed,
        "sampler": sampler,
        "budget.trials": TRIALS,
        # The race is for F1 alone, so `quick` drops its bounds and what it adds to keep them.
        **dict.fromkeys(f"decoder.max_{kind}_alarms" for kind in ("false", "sentence", "mention")),
        **dict.fromkeys(["train.harmless_comments", "train.group_swaps", "train.respellings"], 0),
        "data.harmless": "sample:harmless",
        # The Trainer has only the gold spans.
        "train.soft_targets": False,
        "model.kind": "frozen",
        "data.folds": 0,
        "train.epochs": 1,
        "head.learning_rate": {"log_uniform": [7e-4, 1e-2]},
        "train.harmless_sentences": {"choice": [2000, 4000, 8000]},
        "train.harmless_lookalikes": {"choice": [0, 2, 6]},
        "train.min_steps": 150,
        "eda.max_posts": 300,
        "hatexplain.max_posts": 1500,
        "model.encoder": ENCODER,
        "resources.cpus_per_trial": 1,
        "resources.gpus_per_trial": 0,
        "resources.max_concurrent": 1,
    }
    search_space("quick", "race", settings, None, Launch("local", None, Scorekeeper()))


def trainer(seed: int, folder: Path) -> None:
    # First, as `search` switches off the telemetry of what follows.
    from search.execution.cluster.session import ray_session  # isort: skip

    import numpy as np
    import transformers
    from ray import tune
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch
    from scipy.special import softmax

    from bertoxic.core.spans import Post
    from bertoxic.data.splits import load_splits
    from bertoxic.models.backbones.encoders import load_tokenizer
    from bertoxic.models.hardware.devices import Device
    from bertoxic.recipe.data_settings import BUNDLED, DataSettings
    from bertoxic.recipe.schema import DecoderSettings
    from bertoxic.text.decoding import TokenPredictions
    from bertoxic.text.tokens import ID
    from bertoxic.training.evaluation import evaluate
    from bertoxic.training.inputs import Inputs
    from bertoxic.training.targets.batching import examples

    splits, tokenizer = load_splits(DataSettings(harmless=BUNDLED)), load_tokenizer(ENCODER)
    judged = Inputs(replace(splits, train=[], holdout=[]))
    scored = splits.dev + [Post(text) for text in splits.harmless_tuning]
    tokens_of = {post.text: tokenizer.encode([post.text])[0] for post in scored}

    def rows(posts: list[Post]) -> list[dict[str, list[int]]]:
        found = []
        for post, tokens in zip(posts, tokenizer.encode([post.text for post in posts]), strict=True):
            [example] = examples("tokens", post, tokens, tokenizer, 512)
            labels = np.full(len(example.ids), -100)
            labels[example.labelled] = example.labels
            found.append({"input_ids": example.ids.tolist(), "labels": labels.tolist()})
        return found

    def span_f1(prediction: Any) -> dict[str, float]:
        toxicity = softmax(prediction.predictions, axis=-1)[:, 1:, 1]  # Without [CLS].
        # Length grouping reorders dev too.
        row_of = {tuple(ids[ids > 0][1:-1]): row for row, ids in enumerate(prediction.inputs)}

        def read(texts: Sequence[str]) -> TokenPredictions:
            tokens = [tokens_of[text] for text in texts]
            return TokenPredictions.of(
                tokens, [toxicity[row_of[tuple(own[:, ID])], : len(own)] for own in tokens]
            )

        found = evaluate(read, judged, DecoderSettings())
        note_score(folder, tune.get_context().get_trial_id(), found.scores.f1)
        return {"f1": found.scores.f1}

    stock = transformers.Trainer(
        model_init=lambda: transformers.AutoModelForTokenClassification.from_pretrained(ENCODER),
        args=transformers.TrainingArguments(
            str(folder / "trainer"),
            seed=seed,
            num_train_epochs=EPOCHS,
            warmup_steps=0.1,
            eval_strategy="steps",
            eval_steps=1 / LOOKS,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            use_cpu=True,
            bf16=Device.choose("cpu").precision == "bf16",
            train_sampling_strategy="group_by_length",
            include_for_metrics=["inputs"],
            per_device_eval_batch_size=16,
        ),
        data_collator=transformers.DataCollatorForTokenClassification(
            transformers.AutoTokenizer.from_pretrained(ENCODER)
        ),
        train_dataset=rows(splits.train),
        eval_dataset=rows(scored),
        compute_metrics=span_f1,
    )
    space = {
        "per_device_train_batch_size": tune.choice(BATCH_SIZES),
        "learning_rate": tune.loguniform(*LEARNING_RATES),
        "weight_decay": tune.uniform(*WEIGHT_DECAYS),
    }
    goal = {"metric": "objective", "mode": "max"}
    with ray_session("local"):
        stock.hyperparameter_search(
            hp_space=lambda trial: space,
            compute_objective=lambda metrics: metrics["eval_f1"],
            n_trials=TRIALS,
            direction="maximize",
            backend="ray",
            search_alg=OptunaSearch(seed=seed, **goal),
            scheduler=ASHAScheduler(**ASHA, **goal),
            max_concurrent_trials=1,
            storage_path=str(folder / "ray"),
        )


SIDES = {"ours": partial(ours, "tpe"), "random": partial(ours, "random"), "Trainer": trainer}

if __name__ == "__main__":
    from bertoxic.core.settings import data_dir

    side, seed, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ |= {"BERTOXIC_DATA_DIR": str(data_dir()), "BERTOXIC_HOME": str(folder / "home")}
    for name in ("MLFLOW_TRACKING_URI", "BERTOXIC_STORAGE", "BERTOXIC_CACHE_DIR"):
        os.environ.pop(name, None)
    SIDES[side](seed, folder)
