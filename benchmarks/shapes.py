"""Briefly trained models in the shapes of the shipped spaces' champions. Speed follows the shape."""

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# Few posts to report on, since registration predicts them all.
_BRIEF = {
    "data.harmless": "sample:harmless",
    "data.holdout": 0.01,
    "train.epochs": 1,
    "train.reports_per_epoch": 1,
    "train.harmless_sentences": 1000,
    "decoder.max_false_alarms": 0.06,
}
_HEAD = _BRIEF | {"model.kind": "frozen", "model.encoder": MINILM, "train.max_tokens": 150_000}
SHAPES = {
    "quick": _HEAD | {"head.layers": ["33%", "67%"]},
    "quick-late-fusion": _HEAD | {"head.layers": ["33%", "67%"], "model.ensemble": "late_fusion"},
    "multilingual": _HEAD
    | {
        "model.encoder": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "head.layers": [0, "33%", "67%"],
        "head.width": 384,
        "head.context": 3,
        "train.max_tokens": 60_000,
    },
    "small": _BRIEF | {"model.encoder": MINILM, "train.max_tokens": 80_000, "train.learning_rate": 2e-4},
    "base": _BRIEF | {"train.max_tokens": 40_000, "train.learning_rate": 1e-4},
}
