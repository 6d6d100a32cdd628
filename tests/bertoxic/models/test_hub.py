import json
import pickle
import shutil
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from huggingface_hub import constants

from bertoxic import BertoxicError, Recipe, train
from bertoxic.models.backbones.encoders import count_layers, load_encoder, load_tokenizer, shape_of_encoder
from bertoxic.models.backbones.hub import LoginError, check_encoder, current_revisions, encoders_at
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on
from search.execution.cluster.nodes import encoder_problem
from tests.encoders import make_encoder, publish

NAME, FIRST, SECOND = "someone/tiny", "a" * 40, "b" * 40
LOADERS = [load_encoder, load_tokenizer, count_layers, shape_of_encoder]


@pytest.fixture(scope="module")
def revised(tmp_path_factory):
    return make_encoder("roberta", tmp_path_factory.mktemp("revised"), num_hidden_layers=3)


@pytest.fixture
def hub(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    publish(tmp_path / "hub", NAME, tiny_encoder, FIRST)
    return tmp_path / "hub"


def test_a_pinned_name_keeps_its_meaning_when_the_hub_moves_on(hub, revised, tiny_encoder):
    def loaded():
        depths = {
            load_encoder(NAME).config.num_hidden_layers,
            count_layers(NAME),
            shape_of_encoder(NAME).depth,
        }
        return depths, load_tokenizer(NAME).words()

    revisions, before = current_revisions([NAME, tiny_encoder]), loaded()
    publish(hub, NAME, revised, SECOND)
    assert (revisions, current_revisions([NAME])) == ({NAME: FIRST}, {NAME: SECOND})
    with encoders_at(revisions):
        assert loaded() == before
    assert loaded()[0] == {3} and loaded()[1] != before[1]


@pytest.mark.parametrize("kind", ["transformer", "frozen"])
def test_a_worker_trains_the_corpus_s_revision_and_records_it(hub, revised, tiny_keys, kind):
    keys = {"model.encoder": NAME, "model.kind": kind, "train.epochs": 0.1}
    recipe = Recipe.from_keys(tiny_keys | keys)
    shipped = pickle.dumps(corpus_for(recipe))
    publish(hub, NAME, revised, SECOND)
    pinned, later = train_on(pickle.loads(shipped), recipe, Callbacks()), train(recipe)
    assert [each.record.data_versions[f"encoder.{NAME}"] for each in (pinned, later)] == [FIRST, SECOND]
    assert pinned.size < later.size
    assert pinned.recipe == later.recipe and pinned.recipe.model.encoder == NAME


def test_a_revision_that_this_machine_cannot_get_is_named(hub):
    with encoders_at({NAME: SECOND}), pytest.raises(BertoxicError, match=f"hf download {NAME} --revision b"):
        load_encoder(NAME)


@pytest.mark.parametrize("load", LOADERS)
def test_an_encoder_s_own_code_is_neither_run_nor_asked_about(load, tiny_encoder, tmp_path, monkeypatch):
    folder, asked = shutil.copytree(tiny_encoder, tmp_path / "custom"), []
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (folder / "own.py").write_text("raise SystemExit('It ran.')")
    monkeypatch.setattr("builtins.input", lambda question: asked.append(question) or "n")
    with pytest.raises(BertoxicError, match="brings code of its own"):
        load(str(folder))
    assert asked == []


def test_a_tokenizer_that_needs_sentencepiece_asks_for_it(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "deberta-v2"}))
    (tmp_path / "spm.model").write_bytes(b"\n\x0e\n\x05[PAD]")
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    with pytest.raises(BertoxicError, match="`pip install sentencepiece`"):
        load_tokenizer(str(tmp_path))


def test_a_cached_tokenizer_loads_without_a_word_to_the_hub(hub, tiny_encoder, monkeypatch):
    class NoHub:
        def __getattr__(self, name):
            pytest.fail("It asked the Hub.")

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.utils._http._GLOBAL_CLIENT", NoHub())
    with encoders_at({NAME: FIRST}):
        assert load_tokenizer(NAME).words() == load_tokenizer(tiny_encoder).words()


@pytest.mark.parametrize("is_folder", [False, True])
def test_an_encoder_without_its_weights_is_refused_by_the_check(hub, is_folder):
    [weights] = hub.rglob("model.safetensors")
    name = str(weights.parent) if is_folder else NAME
    check_encoder(name)
    weights.unlink()
    check_encoder(name, needs_weights=False)
    with pytest.raises(BertoxicError, match="Cannot load the encoder"):
        check_encoder(name)


@pytest.mark.parametrize(("status", "code"), [(401, "GatedRepo"), (403, "GatedRepo"), (401, "RepoNotFound")])
def test_an_encoder_that_the_hub_refuses_asks_for_a_login(hub, monkeypatch, status, code):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.end_headers()

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        try:
            for load in (check_encoder, load_encoder, load_tokenizer):
                with pytest.raises(LoginError, match=r"hf auth login.*HF_TOKEN"):
                    load("someone/gated")
            assert "hf auth login" in encoder_problem([], [NAME, "someone/gated"])
        finally:
            server.shutdown()
