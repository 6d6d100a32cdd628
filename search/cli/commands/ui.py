"""`ui` and `tracking-uri`."""

from typing import Annotated

import typer

from search.cli.output.console import notice, say

LINKS = "The UI is at {}\nCompare the settings at {}"


def print_tracking_uri() -> None:
    """Print the address at which MLflow finds your runs and models, for MLFLOW_TRACKING_URI."""
    from search.store.connection import connect, is_server, tracking_uri

    if not is_server():
        connect()  # Makes the database, or follows a home that was moved.
    print(tracking_uri())


def ui(port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 5000) -> None:
    """Open the MLflow UI on your searches and models."""
    from search.store.connection import is_server, shown_uri, tracking_uri
    from search.ui.loopback import HOST, listen, serve
    from search.ui.mlflow_ui import links, mlflow_app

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
