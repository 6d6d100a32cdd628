"""`ui`."""

from search.cli.output.console import notice, say
from search.store.connection import is_server, shown_uri, tracking_uri
from search.ui.loopback import HOST, listen, serve
from search.ui.mlflow_ui import links, mlflow_app

LINKS = "The UI is at {}\nCompare the settings at {}"


def serve_ui(port: int) -> None:
    if not is_server():
        with listen(port) as listener:
            found = links(f"http://{HOST}:{port}")
            notice("Starting the MLflow UI. Ctrl-C ends it.")
            app = mlflow_app()
            say(LINKS.format(*found))
            serve(app, listener)
    elif tracking_uri().startswith("http"):
        say(LINKS.format(*links(shown_uri())))
        notice("To keep that view after Back or a reload, choose 'Override saved view' there.")
    else:
        say("The UI is in your workspace.")
