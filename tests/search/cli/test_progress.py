from queue import SimpleQueue

from search.cli.output import progress
from tests.search.searches import Desk, stored_search


def test_a_log_that_falls_silent_gets_a_line_on_each_run(tmp_path, monkeypatch):
    lines = SimpleQueue()
    monkeypatch.setattr(progress, "notice", lines.put)
    monkeypatch.setattr(progress, "interrupt_on_sigterm", lambda: None)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    observer = progress.SearchProgress()
    observer.on_start(search := stored_search(tmp_path))
    desk = Desk(search, slots=2, on_change=observer.on_run)
    desk.report(desk.next_job(), 0.5, 0.25)
    desk.next_job()
    assert lines.get().startswith("Search paper")
    with observer:
        first, second = lines.get(timeout=60).splitlines()
    assert first.startswith("trial-001  running for")
    assert first.endswith("tagger past 25% of its steps, best dev F1 0.5000")
    assert second.endswith("before its first look at dev")
