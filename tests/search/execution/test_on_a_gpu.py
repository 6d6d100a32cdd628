"""A whole short search on a real GPU."""

import pytest

from search import run_search
from search.store.search import Search


@pytest.mark.gpu
def test_a_search_trains_encoders_on_the_gpu_and_n_grams_beside_it(tiny_keys, ready_home):
    keys = tiny_keys | {"train.precision": "auto", "train.dropout": {"uniform": [0, 0.1]}}
    space = {"space": keys, "kinds": {"ngram": {}, "frozen": {}, "transformer": {}}, "vote": 3}
    space |= {"confirm": {"finalists": 1, "seeds": 1}, "pruner": "none"}
    result = run_search(space, name="on-a-gpu", trials=6)
    runs = Search.open("on-a-gpu").runs.values()
    assert result.promoted and len(runs) > 6 and {run.state for run in runs} == {"complete"}
    on_cpu = {
        (run.recipe["model.kind"], run.outcome.record.device[:3] == "cpu") for run in runs if not run.voters
    }
    assert on_cpu == {("ngram", True), ("frozen", False), ("transformer", False)}
