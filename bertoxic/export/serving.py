"""Write the form that serves a detector on a CPU: int8 if that is quicker and no worse, and else fp32."""

import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bertoxic.core.spans import Post
from bertoxic.data.splits import Splits
from bertoxic.detector import Detector, served_by
from bertoxic.export.tracing import quantise, trace, write_layout
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.record import TrainingRecord
from bertoxic.metrics.span_scores import f1_per_post, false_alarm_rate, score
from bertoxic.metrics.statistics import chance_of_at_most
from bertoxic.runtime.model import OnnxModel
from bertoxic.training.bounds import BOUND_KEYS, POSTS, other_tuning_texts

MAX_F1_LOSS = 0.003
# More false alarms are clear if a one-sided sign test on the posts that change gives a lower p than this.
CLEAR = 0.05
# A smaller gain cannot be told from the noise of a short timing.
MIN_SPEED_UP = 1.1
# Under this many parameters, a post's time goes to other things than matrix products.
MIN_SIZE = 100_000
TIMED_POSTS, TIMED_ROUNDS = 12, 2


@dataclass
class Form:
    """A detector in one precision. It predicts each text once, however often it is asked."""

    detector: Detector
    stand_in: Detector | None = None
    """The same weights in the same precision, on a GPU."""
    _posts: dict[str, Post] = field(default_factory=dict)

    def predict(self, texts: Sequence[str]) -> list[Post]:
        new = [text for text in dict.fromkeys(texts) if text not in self._posts]
        self._posts.update(zip(new, (self.stand_in or self.detector).predict(new), strict=True))
        return [self._posts[text] for text in texts]

    def f1(self, gold: Sequence[Post]) -> float:
        return score(self.predict([post.text for post in gold]), gold).f1

    def marked(self, texts: Sequence[str]) -> set[str]:
        return {post.text for post in self.predict(texts) if post.spans}


@dataclass(frozen=True)
class Served:
    form: Form
    record: TrainingRecord
    """The training's record, with the scores of this form if there were posts to measure them on."""
    tried: Mapping[str, Form]
    """By precision."""


def write_served(
    detector: Detector, splits: Splits | None, folder: Path, on_gpu: Detector | None = None
) -> Served:
    """`detector` is on the CPU, in fp32. Without its posts int8 cannot be judged, and is not used."""
    with TemporaryDirectory(dir=folder.parent, prefix=".exporting-", ignore_cleanup_errors=True) as scratch:
        models = {"fp32": trace(detector, Path(scratch, "fp32"))}
        forms = {"fp32": Form(served_by(models["fp32"], detector), on_gpu)}
        harmless = _harmless(detector, splits) if splits else {}
        if splits is None:
            precision, why = "fp32", "Its dev posts were not at hand, so int8 could not be judged."
        elif detector.size < MIN_SIZE:
            precision, why = "fp32", "It is too small to gain from int8."
        else:
            try:
                models["int8"] = quantise(models["fp32"], Path(scratch, "int8"))
            except ValueError as error:
                precision, why = "fp32", f"It does not convert to int8 ({error})."
            else:
                forms["int8"] = Form(served_by(models["int8"], detector))
                precision, why = choose(forms["fp32"], forms["int8"], splits.dev, harmless)
        form, model = forms[precision], models[precision]
        record = _record(form, splits.dev, harmless) if splits else detector.record
        notes = {
            "form": f"ONNX Runtime runs it in {precision}. {why}",
            "scores": scores_in_words(detector, record, splits),
        }
        write_layout(model.folder, model.layout | notes)
        shutil.copytree(model.folder, folder)  # Windows moves no file that is mapped.
    form.detector = served_by(OnnxModel(folder), detector)
    return Served(form, record, forms)


def choose(
    fp32: Form, int8: Form, dev: Sequence[Post], harmless: Mapping[str, Sequence[str]]
) -> tuple[str, str]:
    """The precision, and why. `harmless` has the tuning texts of each kind."""
    speed_up = _speed_up(fp32.detector, int8.detector, [post.text for post in dev])
    if speed_up < MIN_SPEED_UP:
        return "fp32", f"int8 was only {speed_up:.2f} times as fast."
    scores = f"dev F1 {int8.f1(dev):.4f} against {fp32.f1(dev):.4f} in fp32"
    if fp32.f1(dev) - int8.f1(dev) > MAX_F1_LOSS:
        return "fp32", f"int8 lost too much, with {scores}."
    for kind, texts in harmless.items():
        bound = getattr(fp32.detector.recipe.decoder, BOUND_KEYS[kind])
        if _costs_false_alarms(fp32, int8, texts, bound):
            return "fp32", (
                f"int8 marked {len(int8.marked(texts)):,} of the {len(texts):,} harmless {kind} that tuned "
                f"it, against {len(fp32.marked(texts)):,} in fp32."
            )
    return "int8", f"That was {speed_up:.1f} times as fast, with {scores}, and no clear rise in false alarms."


def scores_in_words(detector: Detector, record: TrainingRecord, splits: Splits | None) -> str:
    dev = record.dev
    words = (
        f"In {record.scored_in}, it has F1 {dev.f1:.3f}, precision {dev.precision:.3f} and recall "
        f"{dev.recall:.3f} on {dev.posts:,} dev posts."
    )
    if splits:
        name = detector.recipe.data.harmless_name(record.harmless_source)
        words += f" It marks {Rate.of_share(record.false_alarms_tuning, len(splits.harmless_tuning), name)}."
    if record.folds:
        return f"{words} The harmless posts chose its threshold, so they flatter it."
    return f"{words} These posts chose the model and its threshold, so they flatter it."


def _harmless(detector: Detector, splits: Splits) -> dict[str, list[str]]:
    bounded = [kind for kind, key in BOUND_KEYS.items() if getattr(detector.recipe.decoder, key) is not None]
    return {POSTS: splits.harmless_tuning, **other_tuning_texts(splits, bounded)}


def _costs_false_alarms(fp32: Form, int8: Form, texts: Sequence[str], bound: float | None) -> bool:
    """Whether int8 clearly marks more, or marks more and is over the bound."""
    marked = int8.marked(texts)
    gained = len(marked - fp32.marked(sorted(marked)))
    is_over = bound is not None and false_alarm_rate(int8.predict(texts)) > bound
    # fp32 is slow, and reads the other texts only if what it marks there could change the answer.
    if not is_over and chance_of_at_most(0, gained) >= CLEAR:
        return False
    lost = len(fp32.marked(texts) - marked)
    return gained > lost and (is_over or chance_of_at_most(lost, gained + lost) < CLEAR)


def _speed_up(before: Detector, after: Detector, texts: Sequence[str]) -> float:
    """In CPU time, which other programs do not stretch, on posts of all lengths."""
    step = max(1, len(texts) // TIMED_POSTS)
    sample = sorted(texts, key=len)[step // 2 :: step]

    def seconds(detector: Detector) -> float:
        started = time.process_time()
        detector.predict(sample)
        return max(time.process_time() - started, 1e-6)

    slow, quick = map(
        min, zip(*((seconds(before), seconds(after)) for _ in range(TIMED_ROUNDS)), strict=True)
    )
    return slow / quick


def _record(form: Form, dev: Sequence[Post], harmless: Mapping[str, Sequence[str]]) -> TrainingRecord:
    on_dev = form.predict([post.text for post in dev])
    alarms = {kind: false_alarm_rate(form.predict(texts)) for kind, texts in harmless.items()}
    return replace(
        form.detector.record,
        dev=score(on_dev, dev),
        dev_f1_per_post=tuple(f1_per_post(on_dev, dev)),
        false_alarms_tuning=alarms.pop(POSTS),
        other_alarms_tuning=alarms,
        scored_in=form.detector.precision,
    )
