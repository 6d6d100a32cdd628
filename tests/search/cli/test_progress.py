import io
import re
import time
from queue import SimpleQueue

import pytest
from rich.console import Console

from search.cli.output import progress
from tests.search.searches import Desk, stored_search


@pytest.fixture
def followed(tmp_path, monkeypatch):
    """A search that began 90 seconds ago, with three trials ended and one a quarter through."""

    def follow(**budget):
        monkeypatch.setattr(progress, "interrupt_on_sigterm", lambda: None)
        monkeypatch.setattr(progress, "clock_start", lambda folder: time.time() - 90)
        observer = progress.SearchProgress()
        observer.on_start(search := stored_search(tmp_path, budget=budget))
        desk = Desk(search, on_change=observer.on_run)
        for f1 in (0.5, 0.7, 0.6):
            desk.finish(desk.next_job(), f1)
        desk.report(desk.next_job(), 0.75, 0.25)
        return observer

    return follow


@pytest.mark.parametrize(
    ("budget", "percent", "shows_limit"),
    [
        ({"trials": 500, "time": "1h"}, 2, False),
        ({"trials": 6, "time": "1h"}, 50, True),
        ({"trials": 12}, 25, True),
    ],
)
def test_a_silent_log_gets_the_progress_towards_the_nearer_limit(
    followed, monkeypatch, budget, percent, shows_limit
):
    observer, lines = followed(**budget), SimpleQueue()
    monkeypatch.setattr(progress, "notice", lines.put)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    with observer:
        overall, trial = lines.get(timeout=60).splitlines()
    assert int(re.search(r"(\d+)%", overall)[1]) == pytest.approx(percent, abs=1)
    assert (f"{budget['trials']} trials" in overall) == shows_limit
    assert budget.get("time", "") in overall and "0.7000" in overall
    assert {"trial-004", "25%", "0.7500"} <= set(trial.split())


@pytest.mark.parametrize(("seconds", "note"), [(4500, "of about 75 min  dev F1"), (20, ":00  dev F1")])
def test_a_long_trial_says_how_long_it_should_take(followed, monkeypatch, seconds, note):
    observer = followed(trials=12)
    monkeypatch.setattr(progress, "_since", lambda moment: "00:00")
    observer.on_run(observer._search.runs["trial-004"].model_copy(update={"estimated_seconds": seconds}))
    assert note in observer._rows()[-1][-1]


def test_a_terminal_gets_a_bar_for_the_search_and_for_each_run(followed, monkeypatch):
    terminal = Console(file=io.StringIO(), force_terminal=True, width=80)
    monkeypatch.setattr(progress, "messages", terminal)
    with followed(trials=500, time="5m") as observer:
        observer._live.refresh()
    shown = terminal.file.getvalue()
    assert all(part in shown for part in ("searching", "5m", "3 trials", "trial-004", "━"))
    assert "500" not in shown.replace("0.7500", "")
