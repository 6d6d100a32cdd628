"""A search on a laptop whose GPU torch cannot use, while its encoder gets a new revision on the Hub."""

import pytest

from bertoxic.models.hardware.devices import cuda_problem
from search import resume_search, run_search
from search.execution.cluster.session import ray_session
from search.store.search import Search
from tests.encoders import make_encoder, publish
from tests.search.searches import RATES, mlflow_runs, write_space

pytestmark = pytest.mark.system

NAME, FIRST = "someone/tiny", "a" * 40


@pytest.mark.usefixtures("ready_home", "probe_in_process")
def test_it_trains_on_what_torch_can_use_and_resumes_with_its_first_revision(
    tiny_keys, tmp_path, monkeypatch
):
    hub = tmp_path / "hub"
    monkeypatch.setenv("HF_HUB_CACHE", str(hub))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(hub))
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 1, "GPU": 1}')
    publish(hub, NAME, tiny_keys["model.encoder"], FIRST)
    keys = tiny_keys | RATES | {"model.encoder": NAME, "train.epochs": 1}
    space = write_space(tmp_path, keys, confirm={"seeds": 0}, pruner="none")
    with ray_session():
        run_search(space, name="pinned", trials=1)
        # Without a tokenizer, so that the driver would fail on it, as a worker would show it.
        revised = make_encoder("bert", tmp_path / "revised", num_hidden_layers=3)
        (revised / "tokenizer.json").unlink()
        publish(hub, NAME, revised, "b" * 40)
        resume_search("pinned", trials=2)

    search = Search.open("pinned")
    first, second = search.runs_for("trial")
    assert search.inputs.revisions == {NAME: FIRST}
    assert first.outcome.size == second.outcome.size
    assert second.outcome.record.device.startswith("cpu") == bool(cuda_problem())
    shown = mlflow_runs(search)[1][second.id].data
    assert (shown.params["model.encoder"], shown.tags[f"data_version.encoder.{NAME}"]) == (NAME, FIRST)
