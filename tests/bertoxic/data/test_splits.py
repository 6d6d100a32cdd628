import json
from dataclasses import replace
from random import Random
from string import ascii_lowercase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import BertoxicError, Post
from bertoxic.data.harmless import own_harmless
from bertoxic.data.hashes import hash_position, post_key, text_hash
from bertoxic.data.placing import Placer
from bertoxic.data.splits import check_folds, folds_of, load_splits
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


FORMS = (str, str.upper, str.title, "{}  ".format, "{}!".format)


def write_forms(path, numbers, forms=FORMS, spans=([0, 4],)):
    rows = ({"text": form(f"post {n}"), "spans": spans} for form in forms for n in numbers)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def keys(posts):
    return [post_key(getattr(post, "text", post)) for post in posts]


@given(st.text(), st.sampled_from([" ", "\n", "...", "\u00a0", "\u200b", "\u201c", "*"]))
def test_a_key_ignores_case_spaces_and_punctuation(text, mark):
    assert post_key(f"{mark}Idiot{mark} {text}{mark}") == post_key(f"IDIOT {text}")


@pytest.mark.parametrize("pair", [("you 🖕", "you 👍"), ("má", "mà"), ("कि", "की"), ("a1", "a2")])
def test_a_key_keeps_emoji_accents_and_digits(pair):
    assert post_key(pair[0]) != post_key(pair[1])


def test_the_forms_of_a_post_share_a_side_and_a_fold_and_count_once(tmp_path):
    plain = load_splits(DataSettings(train=write_forms(tmp_path / "a.jsonl", range(300), FORMS[:1])))
    five = load_splits(DataSettings(train=write_forms(tmp_path / "b.jsonl", range(300), FORMS[::-1])))
    assert (keys(five.dev), keys(five.holdout)) == (keys(plain.dev), keys(plain.holdout))
    assert set(keys(five.train)) == set(keys(plain.train))
    assert not set.intersection(*(set(keys(fold)) for fold in folds_of(five, 2)))


def test_a_stored_model_gets_the_splits_that_it_was_trained_with(tmp_path):
    splits = load_splits(
        DataSettings(train=write_forms(tmp_path / "a.jsonl", range(300))), by_exact_text=True
    )
    posts = splits.train + splits.dev + splits.holdout
    assert len(posts) == 1500
    assert texts(splits.holdout) == {text for text in texts(posts) if hash_position(text) < 0.1}


def test_no_form_of_a_post_that_an_earlier_model_learned_judges(tmp_path):
    learned = {text_hash(f"POST {n}") for n in range(150)}
    splits = load_splits(DataSettings(train=write_forms(tmp_path / "a.jsonl", range(300))), learned)
    assert min(int(key.removeprefix("post")) for key in keys(splits.dev + splits.holdout)) >= 150


def test_a_harmless_file_that_overlaps_the_training_file_judges_on_no_post_that_trains(tmp_path):
    def split(count):
        harmless = write_forms(tmp_path / "b.jsonl", range(100, count), FORMS[1:], [])
        return load_splits(DataSettings(train=write(tmp_path / "a.jsonl", range(300)), harmless=harmless))

    splits, grown = split(400), split(500)
    counted = keys(splits.harmless_tuning + splits.harmless_report)
    assert len(counted) == len(set(counted)) > 100
    assert not set(counted) & set(keys(splits.train))
    assert not set(keys(splits.harmless_report)) & set(keys(splits.dev))
    assert set(splits.harmless_report) < set(grown.harmless_report)
    assert set(splits.harmless_tuning) < set(grown.harmless_tuning)


NAMES = ["anna", "Bob", "Carl Meyer", "@dora_1", "Emil", "fay", "Gus van Dam", "HANA"]


def spam(random, templates, each):
    """Posts that differ in a name and a number, with the number of their template."""
    posts = {}
    for number in range(templates):
        body = " ".join(
            "".join(Random(f"{number} {word}").choices(ascii_lowercase, k=5)) for word in range(6)
        )
        for _ in range(each):
            posts[f"Hey {random.choice(NAMES)}, {body}! Call {random.randrange(10**6)}"] = number
    return posts


def write_texts(path, posts):
    path.write_text("".join(json.dumps({"text": text, "spans": [[0, 3]]}) + "\n" for text in posts))
    return DataSettings(train=str(path), harmless="sample:harmless")


@pytest.mark.parametrize("seed", range(3))
def test_the_posts_of_a_template_share_a_side_and_a_fold_and_keep_it_as_the_file_grows(seed, tmp_path):
    random, others = Random(seed), [f"post {number}" for number in range(100)]
    first = spam(random, 60, 6)
    grown = first | spam(random, 80, 10)

    def sides(templates, **options):
        posts = random.sample([*templates, *others], len(templates) + len(others))
        splits = load_splits(write_texts(tmp_path / "a.jsonl", posts), **options)
        parts = [splits.dev, splits.holdout, *folds_of(splits, 3)]
        return {post.text: side for side, part in enumerate(parts) for post in part}

    before, after, stored = sides(first), sides(grown), sides(grown, by_template=False)
    assert len({(grown[text], after[text]) for text in grown}) == 80
    assert len({after[text] for text in grown}) == 5
    assert before.items() <= after.items()
    assert all(after[text] == stored[text] for text in others)
    assert all((stored[text] == 1) == (hash_position(post_key(text)) < 0.1) for text in grown)


def test_the_harmless_posts_of_a_template_have_one_order_in_every_process():
    posts = [Post(f"thanks {letter}") for letter in ascii_lowercase]
    placer = Placer(templates={post_key(post.text): "thanks" for post in posts})
    assert own_harmless(posts[::-1], [], [], placer).tuning == [post.text for post in posts]


def test_no_post_judges_whose_template_an_earlier_model_learned(tmp_path):
    posts = spam(Random(0), 80, 5)
    learned = {number: text_hash(post_key(text)) for text, number in posts.items() if number < 40}
    splits = load_splits(write_texts(tmp_path / "a.jsonl", posts), set(learned.values()))
    assert min(posts[post.text] for post in splits.dev + splits.holdout) >= 40


def test_a_file_of_too_few_templates_is_split_by_post_and_says_so(tmp_path, caplog):
    splits = load_splits(write_texts(tmp_path / "a.jsonl", spam(Random(0), 2, 100)))
    assert splits.dev and splits.holdout and "2 template(s)" in caplog.text


def test_a_dev_set_without_a_toxic_post_cannot_choose(tmp_path):
    files = {"train": write(tmp_path / "a.jsonl", range(99)), "dev": "sample:dev"}
    splits = replace(load_splits(DataSettings(**files)), dev=[Post("Fine.")])
    check_folds(splits, DataSettings(**files, folds=2))
    with pytest.raises(BertoxicError, match=r"data\.folds.*data\.dev"):
        check_folds(splits, DataSettings(**files))
