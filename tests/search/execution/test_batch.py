import os
import subprocess
import sys

import pytest

from bertoxic import BertoxicError, Detector
from bertoxic.data.files.readers import Comment
from search.execution.batch import predict_here, predict_on_ray
from tests.commands import bertoxic
from tests.search.execution.autoscaling import idle_cluster

pytestmark = pytest.mark.system


def test_an_idle_cluster_grows_for_a_prediction(detector_folder, tmp_path):
    (tmp_path / "comments.txt").write_text("What an idiot you are.\n" * 3000)
    with idle_cluster(tmp_path, {"CPU": 1}) as cluster:
        arguments = ["--model", detector_folder, "--input", tmp_path / "comments.txt"]
        done = bertoxic("predict", *arguments, "--address", cluster.address, env=cluster.env)
        count = "import ray, sys; ray.init(sys.argv[1]); print(ray.cluster_resources()['CPU'])"
        cpus = subprocess.check_output(
            [sys.executable, "-c", count, cluster.address], env=os.environ | cluster.env
        )
    assert done.stdout == "What an [[idiot]] you are.\n" * 3000
    assert float(cpus.split()[-1]) == 2


def test_ray_data_gives_the_same_posts_in_the_same_order(detector_folder, shared_ray):
    detector = Detector.load(detector_folder)
    # The slow first chunk would be overtaken if order were not kept.
    chunks = [[Comment("You idiot. " * 10_000, "long"), Comment(""), Comment("\ud83d 😀", 1)]]
    chunks += [[Comment("Thanks.")]]
    chunks += [[Comment(f"What an idiot you are, number {number}.", number)] for number in range(10)]
    here = [pair for chunk in predict_here(detector, chunks, 1e-6, "word") for pair in chunk]
    there = [pair for chunk in predict_on_ray(detector, chunks, None, 1e-6, "word") for pair in chunk]
    assert there == here
    assert there[-1][1].spans[0].score == pytest.approx(here[-1][1].spans[0].score, abs=1e-3)
    assert [post.score for _, post in there] == pytest.approx([post.score for _, post in here], abs=1e-3)
    assert there[3][1].spans
    assert list(predict_on_ray(detector, [], None)) == []


def test_a_worker_that_cannot_start_ends_the_job(detector_folder, shared_ray, monkeypatch):
    monkeypatch.setattr("search.execution.batch._pack", lambda _: {})
    with pytest.raises(BertoxicError, match=r"A Ray worker failed: .*detector\.json"):
        list(predict_on_ray(Detector.load(detector_folder), [[Comment("Hello")]], None))
