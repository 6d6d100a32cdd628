"""Put a search's report on its parent run in MLflow."""

from collections.abc import Callable

from search.store.connection import connect, first_line
from search.store.deletion import REPORT_FILE
from search.store.search import Search
from search.tracking.outage import outlast_outage


def publish_report(search: Search) -> None:
    """Store what the page needs of the winner's weights, and log the page to the parent run. Repeatable."""
    # Imported only now: not even a broken plotting library may cost a search.
    from search.evaluation.diagnostics import store_diagnostics
    from search.report.page import render_effects, render_report

    store_diagnostics(search)
    connect().log_text(search.record.run_id, render_report(search, lasting=True), REPORT_FILE)
    if plot := render_effects(search):
        connect().log_text(search.record.run_id, plot, "effects.svg")


def try_to_publish(search: Search, notify: Callable[[str], None]) -> None:
    try:
        outlast_outage(lambda: publish_report(search))
    except Exception as error:
        notify(
            f"The report was not published ({type(error).__name__}: {first_line(error).rstrip('.')}). "
            f"Try `bertoxic report {search.name}`."
        )
