import subprocess
import sys

import pytest

from bertoxic import BertoxicError, Post, Span
from bertoxic.data.sources import everyday_comments, load_harmless, load_posts
from bertoxic.recipe.data_settings import DataSettings


def test_semeval_loads_as_released(real_data):
    train, dev = (load_posts(f"semeval:{split}", DataSettings()) for split in ("train", "dev"))
    assert (len(train), len(dev)) == (7939, 690)
    assert sum(not post.spans for post in train) == 485
    assert sum("\n" in post.text for post in train) == 1778
    assert dev[0].spans == (Span(15, 20), Span(27, 32))


def test_settings_describe_the_users_files_and_not_the_built_in_ones(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_bytes('Beitrag;Stellen\n"Blöder Kerl";[[0, 6]]\n'.encode("cp1252"))
    data = DataSettings(text_column="Beitrag", spans_column="Stellen", encoding="cp1252")
    assert load_posts(str(path), data) == [Post("Blöder Kerl", (Span(0, 6),))]
    assert load_harmless(str(path), data) == ["Blöder Kerl"]
    assert load_posts("sample:dev", data) == load_posts("sample:dev", DataSettings())


def test_an_unknown_source_lists_the_known_ones():
    with pytest.raises(BertoxicError, match="semeval:dev"):
        load_posts("semeval:trial", DataSettings())


def test_blank_lines_do_not_count_as_harmless_posts(tmp_path):
    path = tmp_path / "harmless.txt"
    path.write_text("Hello\n\n  \nThanks\n")
    assert load_harmless(str(path), DataSettings()) == ["Hello", "Thanks"]
    assert len(everyday_comments()) >= 200


def test_loading_posts_imports_no_heavy_library():
    code = (
        "import sys, bertoxic.data.splits as splits;"
        "splits.load_splits(splits.DataSettings(train='sample:train'));"
        "print(sorted({'pandas', 'pyarrow', 'pooch', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
