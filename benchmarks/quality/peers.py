"""What a good engineer would train without this project, in `CORE_SECONDS` of one core's time.

Each side yields its best model so far, by dev F1, at a few points in time. It trains on all the other posts.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from bertoxic import Post, Span
from bertoxic.data.splits import Splits
from bertoxic.metrics.span_scores import f1_per_post

# Five minutes of two cores.
CORE_SECONDS = 600
THRESHOLDS = np.arange(0.1, 0.8, 0.05)
WORD = re.compile(r"\w+")

Predict = Callable[[list[str]], list[Post]]
# For each text: each word's start, end and probability.
Scored = list[list[tuple[int, int, float]]]


def marked(texts: Sequence[str], scored: Scored, threshold: float) -> list[Post]:
    """Neighbouring toxic words make one span."""
    posts = []
    for text, words in zip(texts, scored, strict=True):
        spans, follows = [], False
        for start, end, probability in words:
            if probability >= threshold:
                spans.append(Span(spans.pop().start if follows else start, end))
            follows = probability >= threshold
        posts.append(Post(text, tuple(spans)))
    return posts


def with_threshold(score: Callable[[list[str]], Scored], dev: list[Post]) -> tuple[float, Predict]:
    """The dev F1 under the best threshold, and the model with it."""
    scored = score(texts := [post.text for post in dev])
    f1, threshold = max((fmean(f1_per_post(marked(texts, scored, each), dev)), each) for each in THRESHOLDS)
    return f1, lambda texts: marked(texts, score(texts), threshold)


def count_words(posts: Sequence[Post], form: Callable[[str], str] = str.lower) -> Callable[[str], tuple]:
    """For a word: the share of its uses that are marked, and their number."""
    used, toxic = Counter(), Counter()
    for post in posts:
        offsets = post.offsets()
        for word in WORD.finditer(post.text):
            used[key := form(word[0])] += 1
            toxic[key] += word.start() in offsets
    return lambda word: (toxic[form(word)] / (used[form(word)] + 1), used[form(word)])


def word_list(splits: Splits, encoder: str, clock: Callable[[], float]) -> Iterator[Predict]:
    """The words that are marked in some share of their uses."""
    counts = count_words(splits.train + splits.holdout)

    def score(texts: list[str]) -> Scored:
        return [[(*word.span(), counts(word[0])[0]) for word in WORD.finditer(text)] for text in texts]

    yield with_threshold(score, splits.dev)[1]


def spacy(splits: Splits, encoder: str, clock: Callable[[], float]) -> Iterator[Predict]:
    """Its entity recogniser with its own defaults. It stops after three epochs without a better dev F1."""
    from spacy.util import fix_random_seed

    from bertoxic.models.baselines.spacy_baseline import SpacyBaseline

    fix_random_seed(0)
    model, best, since = SpacyBaseline(), -1.0, 0
    examples = list(map(model.example, splits.train + splits.holdout))

    def predict(texts: list[str]) -> list[Post]:
        docs = model.pipeline.pipe(texts)
        return [Post(doc.text, tuple(Span(e.start_char, e.end_char) for e in doc.ents)) for doc in docs]

    while since < 3 and clock() < CORE_SECONDS:
        Random(f"{best} {since}").shuffle(examples)
        for first in range(0, len(examples), 24):
            if clock() < CORE_SECONDS:
                model.pipeline.update(examples[first : first + 24], drop=0.1)
        f1 = fmean(f1_per_post(predict([post.text for post in splits.dev]), splits.dev))
        best, since = (f1, 0) if f1 > best else (best, since + 1)
        if not since:
            yield predict


def trainer(splits: Splits, encoder: str, clock: Callable[[], float]) -> Iterator[Predict]:
    """Optuna's TPE over transformers' Trainer. A trial's schedule is cut to the time that is left."""
    import optuna
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    encode = partial(tokenizer, truncation=True, max_length=512, return_offsets_mapping=True)
    rows = []
    for post in splits.train + splits.holdout:
        found, offsets = encode(post.text), post.offsets()
        labels = [int(end - 1 in offsets) if end else -100 for _, end in found["offset_mapping"]]
        rows.append({"input_ids": found["input_ids"], "labels": labels})

    @torch.no_grad()
    def score(model: torch.nn.Module, texts: list[str]) -> Scored:
        scored = []
        for text in texts:
            found, toxic = encode(text), np.zeros(len(text) + 1)
            logits = model(torch.tensor([found["input_ids"]])).logits[0]
            for (start, end), each in zip(found["offset_mapping"], logits.softmax(-1)[:, 1], strict=True):
                toxic[start:end] = float(each)
            words = re.finditer(r"\w+|\S", text)
            scored.append([(*word.span(), toxic[word.start() : word.end()].max()) for word in words])
        return scored

    def fit(trial: optuna.Trial, folder: str) -> torch.nn.Module:
        transformers.set_seed(trial.number)
        model = transformers.AutoModelForTokenClassification.from_pretrained(encoder)
        # As is usual for a large vocabulary on a CPU, where its update would take most of a step.
        model.get_input_embeddings().requires_grad_(False)
        size, began = trial.suggest_categorical("batch", [16, 32]), clock()
        steps = trial.suggest_int("epochs", 1, 3) * len(rows) // size

        def done(step: int) -> float:
            return min(1, max(step / steps, (clock() - began) / (CORE_SECONDS - began)))

        class Stop(transformers.TrainerCallback):
            def on_step_end(self, args, state, control, **others):
                control.should_training_stop |= done(state.global_step) == 1

        rate = trial.suggest_float("rate", 5e-5, 4e-4, log=True)
        adamw = torch.optim.AdamW(
            [each for each in model.parameters() if each.requires_grad], rate, fused=True
        )
        decay = torch.optim.lr_scheduler.LambdaLR(adamw, lambda n: min(10 * done(n), (1 - done(n)) / 0.9))
        quiet = {"save_strategy": "no", "logging_strategy": "no", "report_to": "none", "disable_tqdm": True}
        settings = {"per_device_train_batch_size": size, "train_sampling_strategy": "group_by_length"}
        arguments = transformers.TrainingArguments(folder, max_steps=steps, use_cpu=True, **settings, **quiet)
        collator = transformers.DataCollatorForTokenClassification(tokenizer)
        transformers.Trainer(
            model, arguments, collator, rows, callbacks=[Stop], optimizers=(adamw, decay)
        ).train()
        return model.eval()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.enqueue_trial({"batch": 16, "epochs": 2, "rate": 2e-4})
    while clock() < 0.75 * CORE_SECONDS:
        with TemporaryDirectory() as folder:
            f1, predict = with_threshold(partial(score, fit(trial := study.ask(), folder)), splits.dev)
        study.tell(trial, f1)
        if study.best_trial.number == trial.number:
            yield predict


def flaml(splits: Splits, encoder: str, clock: Callable[[], float]) -> Iterator[Predict]:
    """Its AutoML on a table of words. It stops when it finds that its search has converged.

    A word's row says how often it, its stem and its neighbours are marked in other posts.
    """
    from flaml import AutoML

    def table(texts: Sequence[str], known: Sequence[Post]) -> np.ndarray:
        forms = (
            str.lower,
            lambda word: word.lower()[:4],
            lambda word: word.lower()[:6],
            lambda word: word[-4:],
        )
        counts, rows = [count_words(known, form) for form in forms], [np.zeros((0, 22))]
        for words in filter(None, map(WORD.findall, texts)):
            own = np.array([[*(x for each in counts for x in each(w)), len(w), w.isupper()] for w in words])
            rate, places = np.pad(own[:, 0], 3), np.arange(len(words))
            around = [rate[3 + shift : 3 + shift + len(words)] for shift in (-3, -2, -1, 1, 2, 3)]
            post = [np.full(len(words), each) for each in (rate.max(), rate.sum(), len(words))]
            rows.append(np.column_stack([own, *around, *post, rate.max() - own[:, 0], places, places[::-1]]))
        return np.concatenate(rows)

    def labels(posts: Sequence[Post]) -> list[bool]:
        pairs = ((post.text, post.offsets()) for post in posts)
        return [word.start() in offsets for text, offsets in pairs for word in WORD.finditer(text)]

    posts = splits.train + splits.holdout
    folds = [posts[number::5] for number in range(5)]
    rests = [[post for other in folds if other is not fold for post in other] for fold in folds]
    rows = np.concatenate(
        [table([post.text for post in own], rest) for own, rest in zip(folds, rests, strict=True)]
    )
    dev = {"X_val": table([post.text for post in splits.dev], posts), "y_val": np.array(labels(splits.dev))}
    model = AutoML(task="classification", metric="log_loss", n_jobs=1, early_stop=True, seed=0, verbose=0)
    with patch("time.time", time.process_time):  # Other work on the machine then takes nothing from it.
        model.fit(rows, np.concatenate(list(map(labels, folds))), time_budget=CORE_SECONDS - clock(), **dev)

    def score(texts: list[str]) -> Scored:
        found = iter(model.predict_proba(table(texts, posts))[:, 1])
        return [[(*word.span(), next(found)) for word in WORD.finditer(text)] for text in texts]

    yield with_threshold(score, splits.dev)[1]
