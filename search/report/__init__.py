"""The report of a search: one HTML page that needs no other file and no network."""

from search.report.diagnostics import store_diagnostics
from search.report.page import render_report
from search.state.search import Search
from search.tracking.store import connect

__all__ = ["publish_report", "render_report"]


def publish_report(search: Search) -> None:
    """Store what the page needs of the winner's weights, and log the page to the parent run. Repeatable."""
    store_diagnostics(search)
    connect().log_text(search.record.run_id, render_report(search), "report.html")
