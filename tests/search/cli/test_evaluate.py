"""The figures of `evaluate` for whole posts."""

import json
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from bertoxic import BertoxicError, Detector, Post, Span
from search.registry.serving import loading
from tests.search.cli.test_scoring import run

# Each text is the score that it gets.
STREAM = (
    "text,toxic,site,groups\n"
    "0.9,1,news,\"['a', 'b']\"\n0.6,1,news,['a']\n0.2,1,chat,[]\n"
    "0.7,0,news,[]\n0.1,0,news,[]\n0.15,0,chat,[]\n0.3,0,,[]\n0.0,0,chat,[]\n"
)


@pytest.fixture(scope="module")
def trained(detector_folder):
    return Detector.load(detector_folder)


@pytest.fixture
def evaluate(trained, tmp_path, monkeypatch):
    """Runs it with a detector whose scores are known."""

    def predict(own_threshold, texts, threshold=None):
        calls.extend(texts)
        scores = [float(text) if text.startswith("0.") else 0.0 for text in texts]
        return [
            Post(text, (Span(0, 1),) * (score >= (threshold or own_threshold)), score)
            for text, score in zip(texts, scores, strict=True)
        ]

    def evaluate(*arguments, files=None, keys=None, as_json=True, trained_on=()):
        def load(name):
            """The model `eager` marks from 0.2 on, and is the only one that trained on 0.0."""
            threshold = 0.2 if name == "eager" else 0.5
            return SimpleNamespace(
                predict=partial(predict, threshold),
                trained_on=(["0.0"] if name == "eager" else trained_on).__contains__,
                recipe=trained.recipe.replace(keys or {}),
                record=trained.record,
                decoder=trained.decoder.at(threshold),
                _inherited_hashes=frozenset(),
            )

        monkeypatch.setattr(loading, "load_detector", load)
        for name, content in ({"stream.csv": STREAM} | (files or {})).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(content)
        result = run("evaluate", *arguments, *["--json"] * as_json)
        return json.loads(result.stdout) if as_json else result

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loading, "pinned", str)
    monkeypatch.setattr(loading, "record_test_use", lambda *_: None)
    evaluate.calls = calls = []
    return evaluate


def figures(shown):
    return [shown[key] for key in ("post_recall", "post_precision", "false_alarms")]


def test_post_labels_give_post_figures_from_one_pass(evaluate):
    shown = evaluate("--input", "stream.csv")
    assert figures(shown) == [2 / 3, 2 / 3, 1 / 5]
    assert (shown["f1"], shown["empty_f1"], shown["posts"], shown["trained_on"]) == (None, None, 8, 0)
    assert (shown["harmless_posts"], shown["harmless_name"]) == (5, "harmless posts from stream.csv")
    table = {row["threshold"]: figures(row) for row in shown["thresholds"]}
    assert (table[0.2], table[0.5], table[0.95]) == ([1, 3 / 5, 2 / 5], figures(shown), [0, None, 0])
    assert len(evaluate.calls) == 8


def test_precision_at_a_prevalence_takes_the_named_harmless_posts(evaluate):
    shown = evaluate("--input", "stream.csv", "--prevalence", 0.05)
    assert shown["post_precision"] == pytest.approx(0.05 * 2 / 3 / (0.05 * 2 / 3 + 0.95 / 5))
    assert shown["input"]["post_precision"] == 2 / 3
    command = ["--input", "stream.csv", "--prevalence", 0.05, "--harmless", "calm.txt"]
    shown = evaluate(*command, files={"calm.txt": "0.8\n0.1\n"})
    assert shown["post_precision"] == pytest.approx(0.05 * 2 / 3 / (0.05 * 2 / 3 + 0.95 / 2))
    text = evaluate(*command, as_json=False).stdout
    assert "if 5% of posts are toxic, and the rest like the 2 harmless posts from calm.txt" in text
    assert "20.0% of 5 harmless posts from stream.csv (95% interval 0.5% to 71.6%)" in text


def test_harmless_posts_alone(evaluate):
    shown = evaluate("--harmless", "stream.csv", "--by", "site", "--threshold", 0.25)
    assert (figures(shown), shown["threshold"]) == ([None, None, 2 / 5], 0.25)
    assert [(row["value"], row["false_alarms"]) for row in shown["slices"]] == [
        ("chat", 0),
        ("news", 0.5),
        ("(empty)", 1),
    ]
    result = evaluate("--harmless", "stream.csv", as_json=False, trained_on=["0.15"])
    assert "recall" not in result.stdout and "trained on 1 of these 5 harmless posts" in result.stderr


def test_posts_that_the_model_trained_on_are_left_out_unless_that_leaves_none(evaluate):
    shown = evaluate("--input", "stream.csv", trained_on=["0.9", "0.15"])
    assert (figures(shown), shown["posts"], shown["trained_on"]) == ([1 / 2, 1 / 2, 1 / 4], 6, 2)
    shown = evaluate("--input", "stream.csv", trained_on=STREAM)
    assert (figures(shown), shown["posts"], shown["trained_on"]) == ([2 / 3, 2 / 3, 1 / 5], 8, 8)


def test_slices(evaluate):
    slices = evaluate("--input", "stream.csv", "--by", "Site")["slices"]
    assert {row["value"]: figures(row) for row in slices} == {
        "news": [1, 2 / 3, 0.5],
        "chat": [0, None, 0],
        "(empty)": [None, None, 0],
    }
    slices = evaluate("--input", "stream.csv", "--by", "groups")["slices"]
    assert [(row["value"], row["posts"]) for row in slices] == [("(empty)", 6), ("a", 2), ("b", 1)]


def test_a_slices_name_stays_text_on_one_line(evaluate):
    files = {"a.csv": 'text,site\n0.1,"[red]a\n\x1b[2J"\n0.1,(none)\n'}
    text = evaluate("--harmless", "a.csv", "--by", "site", files=files, as_json=False).stdout
    assert "\n[red]a \\x1b[2J " in text and "\n(none) " in text


SPANS = "text,spans\n0.9,[0]\n0.1,[0]\n0.8,[]\n0.2,[]\n0.0,[]\n"


def test_a_file_of_spans_shows_its_own_false_alarms_if_it_has_harmless_posts(evaluate):
    shown = evaluate("--input", "a.csv", files={"a.csv": SPANS})
    assert (shown["f1"], shown["empty_f1"], figures(shown)) == (0.6, 0.6, [0.5, 0.5, 1 / 3])
    assert shown["harmless_name"] == shown["thresholds"][0]["harmless_name"] == "harmless posts from a.csv"
    shown = evaluate("--input", "a.csv", files={"a.csv": "text,spans\n0.9,[0]\n"})
    assert "in English" in shown["harmless_name"] and shown["input"]["false_alarms"] is None


def test_a_toxic_post_without_a_span_is_no_false_alarm(evaluate):
    files = {"a.csv": "text,spans,toxic\n0.9,[0],1\n0.8,[],1\n0.7,,1\n0.1,,0\n"}
    for stated in ([], ["--label-column", "toxic"]):
        shown = evaluate("--input", "a.csv", *stated, files=files)
        assert (figures(shown), shown["toxic_posts"], shown["posts"]) == ([1, 1, 0], 3, 2)


def test_all_of_semeval_is_toxic_and_its_test_set_gets_no_table(evaluate, tmp_path, monkeypatch):
    monkeypatch.setenv("BERTOXIC_DATA_DIR", str(tmp_path))
    files = {f"semeval/tsd_{name}.csv": SPANS for name in ("trial", "test")}
    for source, has_table in [
        (["--split", "dev"], True),
        (["--input", "semeval/tsd_trial.csv"], True),
        (["--split", "test"], False),
        (["--input", "semeval/tsd_test.csv"], False),
    ]:
        shown = evaluate(*source, files=files, keys={"data.dev": "semeval:dev"})
        assert (shown["post_recall"], shown["post_precision"], shown["empty_f1"]) == (2 / 5, None, 0.6)
        assert ("thresholds" in shown) == has_table
    assert "thresholds" not in evaluate(
        "--input", "stream.csv", keys={"data.test": str(tmp_path / "stream.csv")}
    )
    assert evaluate("--split", "test", "--prevalence", 0.05)["post_precision_interval"][0] < 0.9


PAIR = ["--model", "calm", "--model", "eager"]


def test_two_models_are_compared_on_the_posts_that_neither_trained_on(evaluate):
    shown = evaluate(*PAIR, "--input", "stream.csv", "--by", "site", trained_on=["0.9"])
    assert (shown["posts"], shown["trained_on"], shown["difference"]) == (6, 2, None)
    assert [(each["model"], each["post_recall"]) for each in shown["models"]] == [("calm", 0.5), ("eager", 1)]
    assert (shown["post_recall_difference"], shown["false_alarms_difference"]) == (1 / 2, 1 / 4)
    assert [(post["text"], post["gain"]) for post in shown["differing_posts"]] == [("0.2", 1), ("0.3", -1)]
    assert {row["value"]: row["post_recall_difference"] for row in shown["slices"]} == {
        "news": 0,
        "chat": 1,
        "(empty)": None,
    }
    text = evaluate(*PAIR, "--input", "stream.csv", "--by", "site", as_json=False).stdout
    assert "A: 0.2\n" in text and "B: [[0]].2\n" in text
    assert evaluate(*PAIR, "--harmless", "stream.csv")["false_alarms_difference"] == 1 / 4


def test_the_difference_is_b_minus_a_with_a_paired_interval(evaluate):
    random = np.random.default_rng(0)
    scores, toxic = random.permutation(999)[:300] / 1000 + 0.0005, random.random(300) < 0.8
    rows = "".join(
        f"{score:.4f},{[0] if is_toxic else []}\n" for score, is_toxic in zip(scores, toxic, strict=True)
    )
    files = {"a.csv": f"text,spans\n{rows}"}
    shown = evaluate(*PAIR, "--input", "a.csv", files=files)
    test = stats.ttest_rel(1.0 * ((scores >= 0.2) == toxic), 1.0 * ((scores >= 0.5) == toxic))
    assert shown["difference"] == pytest.approx(shown["models"][1]["f1"] - shown["models"][0]["f1"])
    assert shown["difference_interval"] == pytest.approx(list(test.confidence_interval()))
    turned = evaluate(*PAIR[2:], *PAIR[:2], "--input", "a.csv")
    assert turned["difference"] == -shown["difference"] < 0
    same = evaluate(*PAIR[:2], *PAIR[:2], "--input", "a.csv")
    assert same["difference_interval"][0] < same["difference"] == 0 < same["difference_interval"][1]


def test_no_interval_is_a_point(evaluate):
    files = {"a.csv": "text,spans\n0.9,[0]\n0.1,[]\n"}
    shown = evaluate("--input", "a.csv", "--prevalence", 0.05, files=files)
    intervals = [value for key, value in shown.items() if key.endswith("_interval")]
    assert len(intervals) == 4 and all(low < high for low, high in intervals)
    assert "1.00000  (too few posts for an interval)" in evaluate("--input", "a.csv", as_json=False).stdout


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate --input stream.csv --prevalence 5", "For 5%, write 0.05"),
        ("evaluate --input stream.csv --threshold 0", "over 0 and up to 1"),
        ("evaluate --harmless stream.csv --prevalence 0.1", "needs toxic posts"),
        ("evaluate --input stream.csv --by sight", "no column 'sight' .*'site'"),
        ("evaluate --split dev --by site", "needs the columns of a file"),
        ("evaluate --model a --model b --split dev", "with --input"),
        ("evaluate --model a --model b --model c --input stream.csv", "give --model twice"),
        ("score stream.csv stream.csv", "spans are needed"),
    ],
)
def test_a_mistake_is_named_before_the_model_loads(tmp_path, monkeypatch, command, cause):
    (tmp_path / "stream.csv").write_text(STREAM)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loading, "load_detector", pytest.fail)
    with pytest.raises(BertoxicError, match=cause):
        run(*command.split())


def test_a_row_of_the_table_is_what_that_threshold_gives(detector_folder):
    command = ["evaluate", "--model", detector_folder, "--split", "dev", "--json"]
    table = {row["threshold"]: figures(row) for row in json.loads(run(*command).stdout)["thresholds"]}
    assert table[0.05] != table[0.99]
    for threshold in (0.05, 0.99):
        assert figures(json.loads(run(*command, "--threshold", threshold).stdout)) == table[threshold]
