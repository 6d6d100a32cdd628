"""Features are encoded once, and whatever happens to the cache, a training reads the right ones."""

import multiprocessing
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from bertoxic import BertoxicError, Recipe
from bertoxic.models.backbones.encoders import load_encoder
from bertoxic.models.backbones.frozen import FrozenNetwork
from bertoxic.models.backbones.frozen_encoder import FrozenEncoder
from bertoxic.models.hardware.devices import Device
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.features import cache as caching
from bertoxic.training.features.cache import FeatureCache
from bertoxic.training.features.shards import ShardIndex
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on
from search.store.features import StoredExchange
from search.store.storage import Storage

CPU, LAYERS = Device.choose("cpu", "fp32"), (1, 2)


def sequences(seed, count=200):
    random = np.random.default_rng(seed)
    return [random.integers(4, 100, random.integers(8, 30), np.int32) for _ in range(count)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BERTOXIC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(caching, "TOKENS_PER_SHARD", 500)
    return tmp_path / "cache"


@pytest.fixture
def encoded(monkeypatch):
    """Every sequence that an encoder has read."""
    seen, encode = [], FrozenEncoder.encode

    def watched(self, batch, *rest):
        seen.extend(ids.tobytes() for ids in batch)
        return encode(self, batch, *rest)

    monkeypatch.setattr(FrozenEncoder, "encode", watched)
    return seen


@pytest.fixture(scope="module")
def encoder(tiny_encoder):
    return FrozenEncoder(load_encoder(tiny_encoder))


@pytest.fixture(scope="module")
def recipe(tiny_keys):
    return Recipe.from_keys(tiny_keys | {"model.kind": "frozen", "train.epochs": 1})


def fill(encoder, wanted, layers=LAYERS, **options):
    """The features that the cache has after it was asked for these."""
    cache = FeatureCache(**options)
    cache.prepare(encoder, CPU, wanted, layers)
    places = [np.zeros((len(layers), len(ids), 32), np.int16) for ids in wanted]
    return [
        place if cache.read(encoder, CPU, ids, layers, place) else None
        for ids, place in zip(wanted, places, strict=True)
    ]


def assert_right(found, encoder, wanted, layers=LAYERS):
    """As prediction computes them, but for the last bit, which the neighbours in a batch can move."""
    stored, fresh = (
        torch.from_numpy(np.concatenate(features, axis=1)).view(torch.bfloat16)
        for features in (found, encoder.encode(wanted, layers, CPU))
    )
    torch.testing.assert_close(stored, fresh, rtol=2**-7, atol=1e-5)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_later_trials_encode_only_texts_that_are_new(recipe, encoded, monkeypatch):
    monkeypatch.setattr("bertoxic.training.trainer.sample_speed", lambda *arguments: 1)
    copies = recipe.replace({"eda.operations": ["rs", "rd"], "eda.max_posts": 20, "head.layers": [1]})
    copies = copies.replace({"model.context": "post"})  # So that a copy is one sequence.
    corpus = corpus_for(copies)
    corpus.head_layers = [[1], [0, 2], [12]]
    train_on(corpus, copies, Callbacks())
    first = len(encoded)
    for change in ({"train.seed": 1}, {"eda.operations": ["rd"]}, {"head.layers": [0, 2]}):
        train_on(corpus_for(copies), copies.replace(change), Callbacks())
    assert len(encoded) == len(set(encoded)) == first
    train_on(corpus, copies.replace({"eda.alpha": 0.5}), Callbacks())
    assert 20 < len(encoded) - first <= 40


def test_other_layers_are_not_mistaken_for_the_stored_ones(encoder):
    for layers in [(1,), (0, 2), (2,), (1, 2)]:
        assert_right(fill(encoder, sequences(0, 20), layers), encoder, sequences(0, 20), layers)


def test_an_encoder_that_was_saved_without_its_top_fills_the_cache_with_what_it_has(encoder, tmp_path):
    encoder.save(tmp_path / encoder.identity, 1)
    cache = FeatureCache()
    cache.also_keep = [[0], [2]]
    cache.prepare(FrozenEncoder.load(tmp_path / encoder.identity), CPU, sequences(0), [1])
    assert_right(fill(encoder, sequences(0), (0, 1), deadline=0), encoder, sequences(0), (0, 1))


def test_two_writers_share_the_work(encoder, encoded, monkeypatch):
    monkeypatch.setattr(caching, "index_of", ShardIndex)  # As in two processes.
    wanted = sequences(0, 1000)
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(fill, [encoder] * 2, [wanted] * 2))
    assert len(encoded) == len(wanted)
    for own in found:
        assert_right(own, encoder, wanted)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_writer_that_is_killed_leaves_nothing_in_the_way(encoder, folder):
    def die_while_writing(wanted):
        np.concatenate = lambda *arguments: os._exit(9)
        FrozenEncoder.encode = lambda self, batch, *rest: [
            np.ones((2, len(ids), 32), np.int16) for ids in batch
        ]
        fill(encoder, wanted)

    writer = multiprocessing.get_context("fork").Process(target=die_while_writing, args=[sequences(0)])
    writer.start()
    writer.join()
    [draft] = folder.rglob("*.draft")
    os.utime(draft, (0, 0))
    assert_right(fill(encoder, sequences(0)), encoder, sequences(0))
    assert writer.exitcode == 9 and not draft.exists()


@pytest.mark.parametrize("keep", [0, 5, 100, -1])
def test_a_damaged_shard_is_encoded_again(encoder, folder, monkeypatch, keep):
    monkeypatch.setattr(caching, "index_of", ShardIndex)
    fill(encoder, sequences(0))
    shard = next(folder.rglob("*.features"))
    shard.write_bytes(shard.read_bytes()[:keep])
    assert_right(fill(encoder, sequences(0)), encoder, sequences(0))


@pytest.mark.parametrize("place", [0.00003, 0.002, 0.005, 0.01, 0.3, 0.999])
def test_no_changed_byte_of_a_shard_reaches_a_head(encoder, encoded, folder, monkeypatch, place):
    monkeypatch.setattr(caching, "index_of", ShardIndex)
    network = FrozenNetwork(encoder, LAYERS, Recipe().head, ["tokens"], 512, CPU)
    wanted = sequences(0)

    def features():
        cache = FeatureCache()
        network.with_cache(cache).prepare(wanted)
        return network.with_cache(cache)._features(wanted, np.cumsum([0, *map(len, wanted)]))

    sound = features()
    shard = min(folder.rglob("*.features"), key=lambda path: path.read_bytes())
    content = bytearray(shard.read_bytes())
    content[int(place * len(content))] ^= 0x40
    shard.write_bytes(content)
    encoded.clear()
    for _ in range(2):
        torch.testing.assert_close(features(), sound, rtol=2**-7, atol=1e-5)
    assert 0 < len(set(encoded)) < len(wanted) / 2
    encoded.clear()
    features()
    assert not encoded


def test_the_cap_drops_what_was_used_longest_ago(encoder, encoded, folder, monkeypatch):
    fill(encoder, sequences(0))
    monkeypatch.setenv("BERTOXIC_CACHE_GB", f"{(cap := 2.5 * size_of(folder)) / 1e9:f}")
    for seed in (1, 0, 2):
        time.sleep(0.02)  # Files' times are that coarse.
        fill(encoder, sequences(seed))
    assert size_of(folder) <= cap + 1000
    encoded.clear()
    fill(encoder, sequences(0) + sequences(2))
    assert not encoded
    fill(encoder, sequences(1))
    assert encoded


@pytest.mark.parametrize("trouble", ["no room", "read-only", "deleted"])
def test_a_training_without_its_cache_ends_the_same(recipe, folder, monkeypatch, trouble):
    corpus = corpus_for(recipe)
    expected = [report.loss for report in train_on(corpus, recipe, Callbacks()).record.reports]
    shutil.rmtree(folder)
    if trouble == "no room":
        monkeypatch.setenv("BERTOXIC_CACHE_GB", "0.0002")
    elif trouble == "read-only":
        folder.write_text("a file in the folder's place")
    cache = FeatureCache()
    callbacks = Callbacks(lambda report: trouble == "deleted" and shutil.rmtree(folder, ignore_errors=True))
    reports = train_on(corpus, recipe, callbacks, cache=cache).record.reports
    assert [report.loss for report in reports] == pytest.approx(expected, rel=1e-3)
    assert cache.is_full == (trouble != "deleted")
    assert size_of(folder) <= 200_000


def test_a_deadline_ends_the_encoding(encoder, encoded):
    assert fill(encoder, sequences(0), deadline=time.time()) == [None] * 200
    assert not encoded


def test_another_node_takes_the_features_from_the_searchs_storage(encoder, encoded, tmp_path, monkeypatch):
    exchange = StoredExchange(Storage(str(tmp_path / "search")))
    fill(encoder, sequences(0), exchange=exchange)
    monkeypatch.setenv("BERTOXIC_CACHE_DIR", str(tmp_path / "other node"))
    found = fill(encoder, sequences(0) + sequences(1), exchange=exchange)
    assert len(encoded) == 400
    assert_right(found, encoder, sequences(0) + sequences(1))


def test_a_cap_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("BERTOXIC_CACHE_GB", "20GB")
    with pytest.raises(BertoxicError, match="BERTOXIC_CACHE_GB"):
        FeatureCache()
