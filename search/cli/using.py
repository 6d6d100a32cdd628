"""The commands that use a detector, or judge its predictions."""

import typer

from search.cli.predicting import predict
from search.cli.scoring import evaluate, score

commands = typer.Typer()
for command in (predict, evaluate, score):
    commands.command()(command)
