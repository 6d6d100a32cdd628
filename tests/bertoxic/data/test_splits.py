import json

import pytest

from bertoxic import BertoxicError
from bertoxic.data.hashes import text_hash
from bertoxic.data.splits import load_splits
from bertoxic.recipe.data_settings import DataSettings


def write(path, numbers):
    path.write_text("".join(json.dumps({"text": f"post {n}", "spans": [[0, 4]]}) + "\n" for n in numbers))
    return str(path)


def texts(posts):
    return {post.text for post in posts}


def test_the_hash_never_changes():
    assert text_hash("abc") == 0xBA7816BF8F01CFEA


def test_one_file_is_split_three_ways_and_more_posts_move_none(tmp_path):
    small = load_splits(DataSettings(train=write(tmp_path / "a.jsonl", range(1000))))
    large = load_splits(DataSettings(train=write(tmp_path / "b.jsonl", reversed(range(2000)))))
    assert len(texts(small.train) | texts(small.dev) | texts(small.holdout)) == 1000
    assert len(small.train) + len(small.dev) + len(small.holdout) == 1000
    assert 70 < len(small.dev) < 130 and 70 < len(small.holdout) < 130
    for part in ("train", "dev", "holdout"):
        assert texts(getattr(small, part)) <= texts(getattr(large, part))
    assert not set(small.harmless_tuning) & set(small.harmless_report)


def test_dev_posts_leave_training_unless_that_is_turned_off(tmp_path):
    files = {
        "train": write(tmp_path / "a.jsonl", range(200)),
        "dev": write(tmp_path / "b.jsonl", range(150, 250)),
    }
    guarded = load_splits(DataSettings(**files))
    assert not texts(guarded.train + guarded.holdout) & texts(guarded.dev)
    plain = load_splits(DataSettings(**files, holdout=0, drop_dev_from_train=False))
    assert (len(plain.train), plain.holdout) == (200, [])


@pytest.mark.parametrize("key", ["train", "dev", "harmless"])
def test_the_test_split_is_refused(key):
    with pytest.raises(BertoxicError, match="evaluate --split test"):
        load_splits(DataSettings(**{key: "semeval:test"}))


def test_a_users_test_set_is_checked_early_and_steers_nothing(tmp_path):
    train, test = write(tmp_path / "a.jsonl", range(200)), write(tmp_path / "b.jsonl", range(100, 300))
    assert load_splits(DataSettings(train=train, test=test)) == load_splits(DataSettings(train=train))
    for keys in ({"train": test}, {"train": train, "dev": test}, {"train": train, "harmless": test}):
        with pytest.raises(BertoxicError, match=r"b\.jsonl is a test set"):
            load_splits(DataSettings(**keys, test=test))
    with pytest.raises(BertoxicError, match="sample:dev is a test set"):
        load_splits(DataSettings(train="sample:train", test="sample:dev"))
    with pytest.raises(BertoxicError, match=r"absent\.csv: cannot be read"):
        load_splits(DataSettings(train=train, test=str(tmp_path / "absent.csv")))


def test_too_few_posts_are_refused(tmp_path):
    with pytest.raises(BertoxicError, match="Give more posts with spans"):
        load_splits(DataSettings(train=write(tmp_path / "a.jsonl", [1])))
