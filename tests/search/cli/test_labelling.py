import json
import re
from random import Random

import pytest

from bertoxic.data.files.labelled import read_labelled
from bertoxic.labelling import cheap_model
from search.cli.output import progress_of_posts
from tests.commands import bertoxic_in_process

WORDS = "the new plan was this good for our town and we like it very much on a long quiet day".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def small_model(monkeypatch):
    brief = {"ngram.min_steps": 60, "ngram.rows": 4096, "ngram.learning_rate": 0.01}
    monkeypatch.setattr(cheap_model, "RECIPE", cheap_model.RECIPE | brief)


def posts(count, insult="", marked=True):
    random = Random(f"{insult} {marked}")
    texts = [" ".join(random.sample([*random.sample(WORDS, 6), insult], 7)).strip() for _ in range(count)]
    starts = [text.index(insult) for text in texts]
    spans = [[{"start": start, "end": start + len(insult)}] * bool(insult and marked) for start in starts]
    return [{"text": text, "spans": own} for text, own in zip(texts, spans, strict=True)]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def lines(done):
    return list(map(json.loads, done.stdout.splitlines()))


def test_review_lists_planted_errors_first(tmp_path):
    [erased], added = posts(1, "idiot", marked=False), posts(1, "town")[0]
    file = write(tmp_path / "labels.jsonl", [erased, added, *posts(150), *posts(60, "idiot")])
    done = bertoxic_in_process("data", "review", file, "--limit", 2)
    missing, needless = sorted(lines(done), key=lambda row: row["row"])
    assert (missing["text"], missing["spans"], missing["reason"]) == (
        erased["text"],
        [],
        "a span seems missing",
    )
    assert [span["text"] for span in missing["suggested"]] == ["idiot"]
    assert (needless["row"], needless["suggested"], needless["reason"]) == (2, [], "seems harmless")
    assert re.search(r"idiot\D+60\D+61", done.stderr)


def test_a_big_file_is_reviewed_whole_by_models_of_a_sample_with_progress(tmp_path, monkeypatch):
    sizes, train_on = [], cheap_model.train_on

    def counted(*arguments):
        sizes.append((model := train_on(*arguments)).record.train_posts)
        return model

    monkeypatch.setattr(cheap_model, "train_on", counted)
    monkeypatch.setattr(cheap_model, "MOST_POSTS", 100)
    monkeypatch.setattr(progress_of_posts, "SECONDS_BETWEEN_LINES", 0)
    rows = [*posts(600), *posts(30, "idiot"), *posts(1, "idiot", marked=False)]
    done = bertoxic_in_process("data", "review", write(tmp_path / "labels.jsonl", rows), "--limit", 1)
    assert (lines(done)[0]["row"], sizes) == (631, [100] * 4)
    assert re.findall(r"(\d+) of 631", done.stderr)[3:] == ["631"]


def test_review_takes_labels_of_whole_posts(tmp_path):
    rows = [
        {"text": row["text"], "label": int(bool(row["spans"]))} for row in posts(100) + posts(60, "idiot")
    ]
    wrong = {"text": "what a long idiot day", "label": 0}
    [found] = lines(
        bertoxic_in_process("data", "review", write(tmp_path / "a.jsonl", [*rows, wrong]), "--limit", 1)
    )
    assert (found["text"], found["spans"]) == (wrong["text"], [])


def test_too_few_labels_are_refused(tmp_path):
    file = write(tmp_path / "labels.jsonl", posts(30) + posts(3, "idiot") * 5)
    assert "has 3 different toxic posts" in bertoxic_in_process("data", "review", file, expect=2).stderr


def test_suggestions_are_uncertain_new_and_unlike_and_their_exports_read_back(tmp_path):
    rows = posts(100) + posts(40, "idiot") + posts(20, "clown") + posts(20, "clown", marked=False)
    unsure = "😀 what a clown you have been over there"
    copies = [unsure.upper(), f"{unsure} again", rows[-1]["text"] + "!", " "]
    texts = ["we like our day", "😀😀 you utter idiot", unsure, *copies]
    pool = write(tmp_path / "pool.jsonl", [{"id": f"c{n}", "text": text} for n, text in enumerate(texts)])
    command = ["data", "suggest", pool, "--labelled", write(tmp_path / "labels.jsonl", rows)]
    picks = lines(done := bertoxic_in_process(*command))
    assert len(picks) == 3 and picks[0]["text"].startswith(unsure) and "only 3 posts" in done.stderr
    assert ("c1", texts[1], [[15, 20, "toxic"]]) in [(p["id"], p["text"], p["label"]) for p in picks]

    tasks = json.loads(bertoxic_in_process(*command, "--format", "label-studio").stdout)
    (tmp_path / "studio.json").write_text(
        json.dumps([task | {"annotations": task["predictions"]} for task in tasks])
    )
    exported = [pick | {"Comments": []} for pick in picks]
    unread = bertoxic_in_process("data", "check", write(tmp_path / "a.jsonl", exported), expect=2)
    assert "nobody seems to have reviewed" in unread.stderr
    exported[-1]["label"] = [[0, 2, "toxic"]]
    *read, corrected = read_labelled(write(tmp_path / "doccano.jsonl", exported)).posts
    assert read == read_labelled(tmp_path / "studio.json").posts[:-1] and corrected.offsets() == {0, 1}
    assert "idiot" in [post.text[span.start : span.end] for post in read for span in post.spans]


def test_a_named_model_marks_the_picks(tmp_path, detector_folder):
    pool = write(
        tmp_path / "pool.jsonl", [{"text": "Oh, an idiot from the north."}, {"text": "Fine by me then"}]
    )
    done = bertoxic_in_process("data", "suggest", pool, "--model", detector_folder)
    assert sorted(len(row["label"]) for row in lines(done)) == [0, 1]
    assert "no-such" in bertoxic_in_process("data", "suggest", pool, "--model", "./no-such", expect=2).stderr
