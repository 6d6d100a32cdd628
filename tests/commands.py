"""Run the `bertoxic` command as a user does."""

import os
import subprocess
import sys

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
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done
