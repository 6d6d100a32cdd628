import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import BertoxicError, Detector, Post, Recipe, train
from bertoxic.core.soft_labels import blend, character_shares, spans_from_shares
from bertoxic.data.splits import load_splits
from bertoxic.detector import splits_of
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.loop import Callbacks
from bertoxic.training.targets.posts import span_sources
from bertoxic.training.train import train_on

SHARES = st.sampled_from([0, 0.25, 0.5, 1])


@pytest.fixture(scope="module")
def student(tiny_keys, detector_folder):
    return Recipe.from_keys(tiny_keys | {"data.teacher": str(detector_folder), "train.harmless_sentences": 0})


@given(st.lists(st.tuples(SHARES, SHARES)), SHARES)
def test_a_blend_lies_between_its_two_sides(pairs, weight):
    post = Post("x" * len(pairs), spans_from_shares(own for own, _ in pairs))
    blended = blend(post, spans_from_shares(other for _, other in pairs), weight)
    expected = [(1 - weight) * own + weight * other for own, other in pairs]
    assert character_shares(blended) == pytest.approx(expected, abs=0.001)


def test_a_student_learns_from_its_teacher_alone(student):
    corpus = corpus_for(student)
    assert corpus.inputs.teacher.keys() == {post.text for post in corpus.splits.train}
    unlabelled = replace(corpus.splits, train=[Post(post.text) for post in corpus.splits.train])
    corpus.inputs = replace(corpus.inputs, splits=unlabelled)
    taught, alone = (
        train_on(corpus, student.replace({"train.teacher_weight": weight}), Callbacks()).record
        for weight in (1, 0)
    )
    assert taught.dev.f1 > 0.8 > 0.5 > alone.dev.f1
    assert "teacher" in taught.data_versions.keys() - alone.data_versions.keys()


def test_no_post_that_the_teacher_trained_on_judges_its_student(student, detector_folder, tmp_path):
    train(student.replace({"data.holdout": 0.3, "train.max_tokens": 300})).save(tmp_path / "student")
    teacher, taught = Detector.load(detector_folder), Detector.load(tmp_path / "student")
    splits = splits_of(taught)
    assert splits.holdout == splits_of(teacher).holdout
    assert splits.versions().items() <= taught.record.data_versions.items()


def test_the_teacher_labels_the_made_up_posts_and_bounds_its_student_s_mentions(student):
    keys = {"train.group_swaps": 40, "train.respellings": 40, "decoder.max_mention_alarms": 1}
    recipe = student.replace(keys | {"train.teacher_weight": 1, "train.seed": 7})
    corpus = corpus_for(recipe)
    posts = [source.original for source in span_sources(recipe, corpus)]
    assert len(posts) == len(corpus.splits.train) + 80
    for post in posts:
        assert character_shares(post) == character_shares(Post(post.text, corpus.inputs.teacher[post.text]))
    fair, unfair = (replace(corpus.inputs, teacher_mentions=count).tuning for count in (0, 100))
    assert [each.allowed(recipe.decoder) for each in (fair, unfair)] == [{"mentions": 4}, {"mentions": 124}]


def test_a_teacher_that_the_recipe_does_not_name_is_refused(tiny_keys, detector_folder):
    with pytest.raises(BertoxicError, match=r"Name it in data\.teacher"):
        train(Recipe.from_keys(tiny_keys), teacher=Detector.load(detector_folder))


def test_a_student_learns_from_unlabelled_posts_and_remembers_them(student, tmp_path):
    posts = load_splits(student.data).train
    rows = [{"text": post.text, "spans": sorted(post.offsets())} for post in posts]
    new = "The teacher has never seen this post."
    few = [row for row in rows if row["spans"]][:3]
    for name, own in {"few": few, "more": [{"text": row["text"]} for row in [*rows, {"text": new}]]}.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, own)))
    recipe = student.replace(
        {
            "data.train": str(tmp_path / "few.jsonl"),
            "data.dev": "sample:dev",
            "data.unlabelled": str(tmp_path / "more.jsonl"),
            "train.teacher_weight": 0,
        }
    )
    taught, alone = train(recipe), train(recipe.replace({"train.unlabelled_posts": 0}))
    assert taught.record.dev.f1 > 0.8 > 0.6 > alone.record.dev.f1
    assert taught.trained_on(new) and not alone.trained_on(new)
