import json

import pytest

from bertoxic import BertoxicError
from bertoxic.data.datasets.hatexplain import HateXplain, load_hatexplain
from bertoxic.recipe.schema import HateXplainSettings


@pytest.fixture
def data(tmp_path):
    def entry(text, labels, rationales):
        return {
            "post_tokens": text.split(),
            "annotators": [{"label": x} for x in labels],
            "rationales": rationales,
        }

    entries = [
        entry("you utter fool go", ["offensive"] * 3, [[1, 1, 1, 0], [1, 1, 1, 0], [1, 0, 1, 1]]),
        entry("nice day", ["normal", "normal", "offensive"], []),
        entry("does not fit", ["offensive"] * 3, [[1, 0]]),
    ]
    (tmp_path / "dataset.json").write_text(json.dumps(dict(enumerate(entries))))
    return HateXplain.read(tmp_path / "dataset.json")


@pytest.mark.parametrize(
    ("agreement", "unmark", "expected"),
    [
        ("intersection", True, ["fool"]),
        ("intersection", False, ["you", "fool"]),
        ("majority", True, ["utter fool"]),
        ("majority", False, ["you utter fool"]),
    ],
)
def test_rationales_become_spans(data, agreement, unmark, expected):
    [post] = data.posts(
        HateXplainSettings(filter="toxic_only", agreement=agreement, unmark_stop_words=unmark)
    )
    assert [post.text[span.start : span.end] for span in post.spans] == expected


def test_all_adds_the_normal_posts_and_misfits_are_counted(data):
    assert [(post.text, bool(post.spans)) for post in data.posts(HateXplainSettings(filter="all"))] == [
        ("you utter fool go", True),
        ("nice day", False),
    ]
    assert data.skipped == 1


def test_another_file_is_refused(tmp_path):
    (tmp_path / "dataset.json").write_text("[1]")
    with pytest.raises(BertoxicError, match=r"dataset\.json .*data fetch"):
        HateXplain.read(tmp_path / "dataset.json")


def test_the_real_file(real_data):
    data = load_hatexplain()
    toxic = data.posts(HateXplainSettings(filter="toxic_only"))
    assert 0.5 < len(toxic) / len(data.rated) < 0.7
    assert sum(bool(post.spans) for post in toxic) > 0.8 * len(toxic)
