"""Run the `bertoxic` command as a user does."""

import os
import subprocess
import sys
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from search.cli import main

COMMAND = [sys.executable, "-m", "search.cli"]


def bertoxic(*arguments, expect=0, env=None, timeout=300, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=timeout,
        **options,
    )
    return _checked(done, expect)


def bertoxic_in_process(*arguments, expect=0, env=None):
    """Saves the seconds that torch, Ray and MLflow take to load, where a fresh process is not the point."""
    command = ["bertoxic", *map(str, arguments)]
    with CliRunner().isolation(env=env) as streams, patch.object(sys, "argv", command):
        with pytest.raises(SystemExit) as ended:
            main()
        sys.stdout.flush()
        sys.stderr.flush()
        stdout, stderr = (stream.getvalue().decode() for stream in streams[:2])
    return _checked(subprocess.CompletedProcess(command, ended.value.code, stdout, stderr), expect)


def _checked(done, expect):
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done
