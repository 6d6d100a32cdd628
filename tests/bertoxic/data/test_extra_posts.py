import pytest

from bertoxic import BertoxicError, Post
from bertoxic.data.extra_posts import load_rated, load_unlabelled
from bertoxic.data.sources import load_posts
from bertoxic.data.splits import Splits, load_splits
from bertoxic.recipe.data_settings import DataSettings

SPLITS = Splits([Post("In train")], [Post("In dev")], [Post("Held out")], ["Tunes"], ["Reports"])


def with_file(tmp_path, *lines, **keys):
    (tmp_path / "more.txt").write_text("\n".join(lines), encoding="utf-8")
    return DataSettings(train="sample:train", teacher="big", unlabelled=str(tmp_path / "more.txt"), **keys)


def test_unlabelled_posts_that_judge_or_repeat_are_left_out_however_they_are_spaced(tmp_path):
    (tmp_path / "test.csv").write_text("spans,text\n[0],In test\n")
    lines = "in train", "IN DEV!", " held  out", "Tunes", "reports.", "In test", "...", "New", "new", "Новый"
    texts = load_unlabelled(with_file(tmp_path, *lines, test=str(tmp_path / "test.csv")), SPLITS)
    assert sorted(text.lower() for text in texts) == ["new", "новый"]


def test_unlabelled_posts_that_cannot_be_used_are_refused(tmp_path):
    with pytest.raises(BertoxicError, match="has no post that is not already"):
        load_unlabelled(with_file(tmp_path, "In dev"), SPLITS)
    with pytest.raises(BertoxicError, match=r"Name one in data\.teacher"):
        load_unlabelled(DataSettings(unlabelled="semeval:unlabelled"), SPLITS)
    with pytest.raises(BertoxicError, match="not 'semeval:test'"):
        load_unlabelled(DataSettings(unlabelled="semeval:test", teacher="big"), SPLITS)


def test_the_posts_that_semeval_left_out_hold_none_of_its_own(real_data):
    data = DataSettings(unlabelled="semeval:unlabelled", teacher="big")
    splits = load_splits(data)
    rated = load_rated(data, splits, 10_000)
    own = {post.text for name in ("train", "dev", "test") for post in load_posts(f"semeval:{name}", data)}
    assert len(rated) > 5000 and not {post.text.strip().lower() for post in rated} & {*map(str.lower, own)}
    assert [post.text for post in rated] == load_unlabelled(data, splits)
    assert load_rated(data, splits, 50) == rated[:50]
    assert any(span.score for post in rated for span in post.spans)
