"""`ui`."""

from search.cli.output.console import notice, say
from search.store.connection import is_server, shown_uri, tracking_uri
from search.ui.loopback import HOST, listen, serve
from search.ui.mlflow_ui import links, mlflow_app


def serve_ui(port: int) -> None:
    if not is_server():
        with listen(port) as listener:
            found = links(f"http://{HOST}:{port}")
            notice("Starting the MLflow UI. Ctrl-C ends it.")
            app = mlflow_app()
            _say_links(*found)
            serve(app, listener)
    elif tracking_uri().startswith("http"):
        _say_links(*links(shown_uri()))
        notice("To keep that view after Back or a reload, choose 'Override saved view' there.")
    else:
        say("The UI is in your workspace.")


def _say_links(table: str, chart: str | None) -> None:
    say(f"The UI is at {table}")
    if chart:
        say(f"Compare the settings at {chart}")
