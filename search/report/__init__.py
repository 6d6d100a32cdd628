"""What a search found: its result, its table, and one HTML page that needs no other file and no network."""

from typing import TYPE_CHECKING

from bertoxic.core.lazy import lazy_attributes

if TYPE_CHECKING:
    from search.report.page import render_report
    from search.report.publishing import publish_report

__all__ = ["publish_report", "render_report"]

__getattr__ = lazy_attributes(__name__, {"publish_report": "publishing", "render_report": "page"})
