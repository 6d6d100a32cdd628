"""A user's own model, augmentation and loss, as the docs write them and as users get them wrong."""

import runpy
import subprocess
import sys
from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import BertoxicError, Detector, Post, Recipe, Span, WordModel, score, train
from bertoxic.data.sources import load_posts
from bertoxic.models.baselines.wordlist import word_list_baseline
from bertoxic.recipe import plugins, variants
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.recipe.plugins import Plugin, required_packages
from bertoxic.recipe.schema import members_of, vote_of
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.loop import Callbacks
from bertoxic.training.targets.posts import span_sources
from bertoxic.training.train import train_on
from tests.plugins import FOCAL, GREET, TAGGER, write_examples, write_package

INSULT = "What an idiot you are."
SOUND = """
from bertoxic import Post, Span, WordModel

class Sound(WordModel):
    def __init__(self, rude="idiot"): self.rude = rude
    def fit(self, posts): pass
    def score_words(self, texts): return [[word == self.rude for word in self.words(text)] for text in texts]
    def save(self, folder): (folder / "word").write_text(self.rude)
    @classmethod
    def load(cls, folder): return cls((folder / "word").read_text())
"""


def recipe(keys):
    return Recipe.from_keys({"data.train": "sample:train", "data.harmless": "sample:harmless"} | keys)


def marked(detector, text=INSULT):
    return [text[span.start : span.end] for span in detector.predict([text])[0].spans]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(write_examples(tmp_path / "project"))
    return tmp_path / "project"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_package(tmp_path / "site-packages"))
    plugins.installed.cache_clear()
    yield
    plugins.installed.cache_clear()
    for module in ("my_tagger", "my_augmentations", "focal_tagger"):
        sys.modules.pop(module, None)


def test_a_saved_model_predicts_without_its_file_and_without_torch(project, tmp_path):
    detector = train(recipe({"model.kind": TAGGER, "options.c": 10, "eda.operations": [GREET]}))
    assert detector.model.model.pipeline[-1].C == 10 and detector.record.dev.f1 > 0.9
    detector.save(tmp_path / "model")
    assert required_packages([TAGGER], tmp_path / "model") == {"scikit-learn"}
    script = (
        "import sys, bertoxic; bertoxic.Detector.load('model').save('copy');"
        f"print(bertoxic.Detector.load('copy').predict([{INSULT!r}]), 'torch' in sys.modules)"
    )
    answer = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert answer.stdout.strip() == f"{detector.predict([INSULT])} False", answer.stderr


def test_two_versions_of_one_package_predict_side_by_side(project, tmp_path):
    (project / "ours").mkdir()
    (project / "ours" / "model.py").write_text(
        SOUND + "    def score_words(self, texts):\n        from .words import RUDE\n"
        "        return [[word == RUDE for word in self.words(text)] for text in texts]"
    )
    (project / "ours" / "secrets.py").write_text("KEY = 1")
    versions = []
    for word in ("idiot", "you"):
        (project / "ours" / "words.py").write_text(f"RUDE = {word!r}")
        (detector := train(recipe({"model.kind": "ours.model:Sound"}))).save(tmp_path / word)
        versions.append(detector.record.data_versions["ours.model:Sound"])
    first, second = Detector.load(tmp_path / "idiot"), Detector.load(tmp_path / "you")
    assert [marked(first), marked(second), marked(first)] == [["idiot"], ["you"], ["idiot"]]
    assert versions[0] != versions[1], "A search would take the earlier code's trials for the new one's."
    assert set(first.model.plugin.code) == {"ours/model.py", "ours/words.py"} and "ours" not in sys.modules


@pytest.mark.parametrize("is_guarded", [True, False])
def test_a_class_in_the_script_itself_is_found_if_the_script_can_be_imported(project, is_guarded):
    work = "import bertoxic; found = bertoxic.Recipe.from_keys({'model.kind': Sound})"
    (script := project / "my-search.py").write_text(SOUND + 'if __name__ == "__main__": ' * is_guarded + work)
    if is_guarded:
        kind = runpy.run_path(str(script), run_name="__main__")["found"].model.kind
        assert marked(train(recipe({"model.kind": kind}))) == ["idiot"]
    else:
        with pytest.raises(BertoxicError, match="__name__"):
            runpy.run_path(str(script), run_name="__main__")


def test_what_no_other_process_can_import_is_refused():
    with pytest.raises(BertoxicError, match="top level"):
        Recipe.from_keys({"eda.operations": [lambda post: [post]]})


def test_word_models_vote_beside_a_network_and_keep_their_own_options(project, tmp_path):
    (project / "mine.py").write_text(SOUND)
    members = [
        recipe({"model.kind": TAGGER, "options.c": 5}),
        recipe({"model.kind": "mine:Sound", "options.rude": "What"}),
        recipe({"model.kind": "wordlist"}),
        recipe({"model.kind": "ngram", "ngram.rows": 1024, "ngram.min_steps": 20}),
    ]
    vote = vote_of(members)
    assert [each.fingerprint() for each in members_of(vote)] == [each.fingerprint() for each in members]
    (detector := train(vote)).save(tmp_path / "vote")
    assert Detector.load(tmp_path / "vote").words([INSULT]) == detector.words([INSULT])
    scores = [word.score for word in Detector.load(tmp_path / "vote").words([INSULT])[0].spans]
    assert scores[2] > scores[0] >= 0.25 > scores[3]


def test_an_augmentation_adds_posts_that_the_seed_decides_and_no_fold_sees_its_own(project):
    keys = {"model.kind": "wordlist", "train.harmless_sentences": 0, "eda.operations": [GREET]}
    corpus = corpus_for(recipe(keys))

    def added(corpus, seed):
        sources = span_sources(recipe(keys | {"train.seed": seed}), corpus)
        return {source.original for source in sources} - set(corpus.splits.train)

    assert len(added(corpus, 0)) == len(corpus.splits.train)
    assert added(corpus, 0) == added(corpus, 0) != added(corpus, 1)
    fold, others = corpus.folds(2)[0]
    assert added(others, 0) < added(corpus, 0)
    assert not any(copy.text.endswith(post.text) for copy in added(others, 0) for post in fold)


@pytest.mark.parametrize("kind", variants.BACKBONES)
def test_a_loss_trains_any_backbone_and_takes_over_no_plain_tagger(project, tiny_keys, kind):
    own = Recipe.from_keys(tiny_keys | {"model.kind": kind, "train.max_tokens": 500, "model.ensemble": FOCAL})
    corpus = corpus_for(own)
    plain = train_on(corpus, own.replace({"model.ensemble": "none"}), Callbacks())
    focal = train_on(corpus, own, Callbacks(), reusable=[plain])
    assert focal.record.reports[0].loss < 0.75 * plain.record.reports[0].loss
    assert FOCAL in focal.record.data_versions.keys() - plain.record.data_versions.keys()


def test_an_installed_package_gives_short_names(installed, tiny_keys, detector_folder, tmp_path):
    focal = train(Recipe.from_keys(tiny_keys | {"model.kind": "focal"}))
    assert focal.record.reports[0].loss < 0.75 * Detector.load(detector_folder).record.reports[0].loss
    logistic = train(recipe({"model.kind": "logistic", "options.c": 10, "eda.operations": ["greet"]}))
    for name, detector in {"focal": focal, "logistic": logistic}.items():
        detector.save(tmp_path / name)
        assert marked(Detector.load(tmp_path / name)) == ["idiot"]
        assert required_packages([name], tmp_path / name) == {"my-plugins"}
    assert not Plugin.find(TAGGER).code, "What is installed is not copied."


@pytest.mark.parametrize("keys", [{"model.kind": "focal"}, {"eda.operations": ["greet"]}])
def test_without_its_package_a_short_name_is_refused(keys):
    with pytest.raises(BertoxicError, match="install"):
        Recipe.from_keys(keys)


def scoring(answer):
    return f"class Mine(Sound):\n def score_words(self, texts): return [{answer} for text in texts]"


@pytest.mark.parametrize(
    ("source", "keys", "named"),
    [
        ("", {}, "no attribute 'Mine'"),
        ("", {"model.kind": "nowhere:Mine"}, "No module named 'nowhere'"),
        ("import no_such_library", {}, "no_such_library"),
        ("def broken(", {}, "mine.py"),
        ("class Mine(WordModel):\n def fit(self, posts): pass", {}, "score_words.*save.*load"),
        ("class Mine: pass", {}, r"bertoxic\.WordModel"),
        ("class Mine(Sound):\n def load(self, folder): pass", {}, r"classmethod load\(folder\)"),
        ("class Mine(Sound):\n def fit(self, texts, labels): pass", {}, r"fit\(posts\)"),
        ("Mine = Sound", {"options.rode": "x"}, r"'rode'.*options\.rude"),
        ("class Mine(Sound):\n def __init__(self, size): pass", {}, "'size'"),
        ("class Mine(Sound):\n def score_words(self, texts): pass", {}, "0 answers"),
        (scoring("[0.5]"), {}, "1 probabilities"),
        (scoring("0.5"), {}, "not a list"),
        (scoring("[[0.4, 0.6] for _ in self.words(text)]"), {}, "2 numbers"),
        (scoring("[3.0 for _ in self.words(text)]"), {}, "between 0 and 1"),
        (scoring("[Span(0, 1)]"), {}, "between 0 and 1"),
        (scoring("[Span(0, len(text) + 1, 1)]"), {}, "outside"),
        ("class Mine(Sound):\n load = classmethod(lambda cls, folder: None)", {}, "gave None"),
        ("class Mine(Sound):\n load = classmethod(lambda cls, folder: cls('x'))", {}, "other probabilities"),
        ("Mine = Sound", {"model.kind": "ngram", "model.ensemble": "mine:Mine"}, r"loss\(logits, targets\)"),
        ("def add(post, alpha): pass", None, "function of one post"),
        ("def add(post): return [post.text]", None, r"bertoxic\.Post"),
        ("def add(post): post.text.upper()", None, "gave None"),
        ("def add(post): return [Post('', post.spans)]", None, "0 characters"),
    ],
)
def test_a_plugin_of_the_wrong_shape_is_told_what_is_missing(project, tmp_path, source, keys, named):
    (project / "mine.py").write_text(SOUND + dedent(source))
    keys = {"model.kind": "wordlist", "eda.operations": ["mine:add"]} if keys is None else keys
    with pytest.raises(BertoxicError, match=named):
        train(recipe({"model.kind": "mine:Mine", "train.harmless_sentences": 0} | keys)).save(
            tmp_path / "out"
        )
    assert not (tmp_path / "out").exists()


@given(st.text(), st.integers(0, 20), st.integers(1, 20))
def test_the_words_cover_a_text_and_each_has_a_label(text, start, length):
    post = Post(text, (Span(start, start + length),))
    words, labels = WordModel.words(text), WordModel.labels(post)
    assert "".join(words) == "".join(text.split())
    toxic = "".join(word for word, label in zip(words, labels, strict=True) if label)
    assert "".join(text[start : start + length].split()) in toxic


def test_a_word_keeps_its_vowel_signs_and_unspaced_scripts_go_by_character():
    assert WordModel.words("बेवकूफ़ है, 笨蛋ok") == ["बेवकूफ़", "है", ",", "笨", "蛋", "ok"]


def test_the_word_list_marks_what_training_marks_often():
    train_posts, dev = (load_posts(f"sample:{split}", DataSettings()) for split in ("train", "dev"))
    assert score(word_list_baseline(train_posts, [post.text for post in dev]), dev).f1 > 0.8
    once = [Post("you fool", (Span(0, 8),)), *[Post("FOOL!", (Span(0, 4),))] * 3]
    assert word_list_baseline(once, ["Fool, you"]) == [Post("Fool, you", (Span(0, 4),))]
