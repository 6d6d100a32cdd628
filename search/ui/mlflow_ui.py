"""MLflow's own UI in this process, and the links into it."""

import logging
import os
import sys
import warnings
from pathlib import Path

from jinja2.utils import htmlsafe_json_dumps
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from bertoxic.core.settings import home
from search.store.connection import is_remote, registry_uri, tracking_uri
from search.tracking.status import search_experiments
from search.tracking.views import VIEW_KEY, VIEW_TAG

_SCRIPT = Path(__file__).with_name("templates") / "mlflow.js"


def mlflow_app() -> ASGIApp:
    os.environ.update(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", MLFLOW_ENABLE_AI_GATEWAY="false")
    # The first requests would import it in several threads at once, which fails. There are no logins here.
    sys.modules.setdefault("mlflow.server.auth", None)  # type: ignore[arg-type]
    # It logs as errors the refusals that its own page expects.
    logging.getLogger("mlflow.server").setLevel(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"):
        from mlflow.server import app as flask_app
        from mlflow.server.assistant.api import assistant_router
        from mlflow.server.fastapi_app import app
        from mlflow.server.handlers import initialize_backend_stores

    def index(request: Request) -> HTMLResponse:
        views = [
            (search.experiment_id, search.creation_time, search.tags[VIEW_TAG])
            for search in search_experiments()
            if VIEW_TAG in search.tags
        ]
        page = Path(str(flask_app.static_folder), "index.html").read_text(encoding="utf-8")
        script = f"<script>const VIEWS = {htmlsafe_json_dumps(views)};\n{_SCRIPT.read_text()}</script>"
        return HTMLResponse(page.replace("</head>", f"{script}</head>"), 200, {"Cache-Control": "no-store"})

    registry = tracking_uri() if is_remote(registry_uri()) else registry_uri()
    initialize_backend_stores(tracking_uri(), registry, (home() / "artifacts").as_uri())
    # The Assistant runs commands for whoever reaches loopback, which every user of this machine does.
    no_assistant = Mount(assistant_router.prefix, JSONResponse({"detail": "The Assistant is off."}, 404))
    app.router.routes[:0] = [Route("/", index), no_assistant]
    return app


def links(address: str) -> tuple[str, str]:
    """To the newest search's trials as a table, and as a chart of their settings."""
    newest = next(iter(search_experiments()), None)
    runs = f"/{newest.experiment_id}/runs" if newest else ""
    table = f"{address.rstrip('/')}/#/experiments{runs}?workflowType=machine_learning"
    if newest and VIEW_TAG in newest.tags:
        # A view that the link names wins over what the user has changed in this browser.
        table += f"&viewStateShareKey={VIEW_KEY}"
    return table, f"{table}&compareRunsMode=CHART"
