import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertoxic import Detector, Post, Recipe, Span
from bertoxic.detector import splits_of
from bertoxic.export import serving
from bertoxic.export.sample import TEXTS
from bertoxic.export.serving import Form, choose, write_served
from bertoxic.export.tracing import quantise, trace
from bertoxic.runtime.model import OnnxModel, OnnxNetwork

DEV = [Post(f"dev {number}", (Span(0, 3),)) for number in range(1000)]
HARMLESS = [f"harmless {number}" for number in range(200)]


@pytest.fixture(scope="module")
def served(detector_folder, tmp_path_factory):
    """In int8, which so small a model would not get by itself."""
    detector = Detector.load(detector_folder, "cpu", "fp32")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(serving, "MIN_SIZE", 0)
        patch.setattr(serving, "choose", lambda *_: ("int8", "The test says so."))
        return write_served(detector, splits_of(detector), tmp_path_factory.mktemp("served") / "onnx")


def test_int8_is_near_fp32_and_not_the_same(served):
    texts = [post.text for post in splits_of(served.form.detector).dev]
    int8, fp32 = (served.tried[name].detector._model.predict_tokens(texts) for name in ("int8", "fp32"))
    gaps = np.abs(int8.probabilities - fp32.probabilities)
    assert 0 < gaps.mean() < 0.002
    assert served.record.scored_in == served.form.detector.precision == "int8"


def test_a_vote_of_every_kind_of_network_converts_to_int8(saved, tmp_path):
    detector = Detector.load(saved("vote"), "cpu", "fp32")
    rounded = quantise(trace(detector, tmp_path / "fp32"), tmp_path / "int8")
    ours, served = (each.predict_tokens(TEXTS).probabilities for each in (detector.model, rounded))
    assert 0 < np.abs(ours - served).max() < 0.02


@settings(max_examples=15)
@given(
    st.lists(st.lists(st.sampled_from(["idiot", "you", "😀", "thanks.", "\n"]), max_size=150).map(" ".join))
)
def test_an_answer_depends_neither_on_the_posts_beside_it_nor_on_the_threads(served, texts):
    model, texts = served.form.detector._model, ["You fool", *texts]
    alone = np.concatenate([model.predict_tokens([text]).probabilities for text in texts])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "3")
        assert model.predict_tokens(texts).probabilities.tolist() == alone.tolist()


def test_a_servers_threads_can_share_it(served):
    predict, batches = served.form.detector.predict, [[f"You fool, {number}."] * 30 for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(predict, batches)) == list(map(predict, batches))


def test_it_can_be_pickled(served):
    copy = pickle.loads(pickle.dumps(served.form.detector))
    assert isinstance(copy._model, OnnxModel)
    assert copy.predict(["You fool"])[0].score == served.form.predict(["You fool"])[0].score


def form(missed=0, marked=(), bound=None):
    """It misses that many dev posts, marks those harmless ones, and notes what it reads."""
    marks = {post.text for post in DEV[missed:]} | {HARMLESS[number] for number in marked}
    read = []

    def predict(texts):
        read.extend(texts)
        return [Post(text, (Span(0, 3),) if text in marks else ()) for text in texts]

    recipe = Recipe.from_keys({"decoder.max_false_alarms": bound})
    return Form(SimpleNamespace(predict=predict, recipe=recipe, read=read))


@pytest.mark.parametrize(
    ("speed_up", "missed", "before", "after", "bound", "precision", "reason"),
    [
        (2, 2, range(5), range(9), None, "int8", "2.0 times as fast, with dev F1 0.9980 against 1.0000"),
        (1.05, 0, (), (), None, "fp32", "only 1.05 times"),
        (2, 4, (), (), None, "fp32", "lost too much"),
        (2, 0, range(5), range(10), None, "fp32", "10 of the 200 harmless posts that tuned it, against 5"),
        (2, 0, range(5), range(4, 11), None, "int8", "no clear rise"),
        (2, 0, range(4), range(5), 0.02, "fp32", "5 of the 200"),
        (2, 0, range(5), range(5), 0.02, "int8", "no clear rise"),
    ],
)
def test_the_choice(speed_up, missed, before, after, bound, precision, reason, monkeypatch):
    monkeypatch.setattr(serving, "_speed_up", lambda *_: speed_up)
    fp32, int8 = form(0, before, bound), form(missed, after, bound)
    chosen, why = choose(fp32, int8, DEV, {"posts": HARMLESS})
    assert chosen == precision and reason in why
    for each in (fp32, int8):
        assert len(each.detector.read) == len(set(each.detector.read))


def test_a_cascade_is_served_as_it_was_trained_and_spares_its_encoder(saved, tmp_path, monkeypatch):
    detector = Detector.load(saved("cascade"), "cpu", "fp32")
    model, read, encode = trace(detector, tmp_path / "onnx"), [], OnnxNetwork._batch
    texts = [post.text for post in splits_of(detector).dev] + ["", " \n", "idiot " * 700]
    ours, served = (each.predict_tokens(texts).probabilities for each in (detector.model, model))
    assert np.abs(ours - served).max() < 0.002
    monkeypatch.setattr(OnnxNetwork, "_batch", lambda network, ids: read.extend(ids) or encode(network, ids))
    model.predict_tokens(["Thanks, that helped. What an idiot you are. Thank you.", "Good morning."])
    assert len(read) == 1
    alone = np.concatenate([model.predict_tokens([text]).probabilities for text in texts])
    assert np.allclose(alone, served, atol=1e-6)
