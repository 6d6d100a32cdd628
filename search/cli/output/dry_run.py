"""`search --dry-run`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from rich.filesize import decimal

from search.cli.output.console import notice, print_json, say
from search.common.durations import duration
from search.execution.cost import estimate
from search.execution.inputs import load_space, read_inputs


def show_estimate(source: str, overrides: Mapping[str, Any], as_json: bool) -> None:
    space = load_space(source, overrides, notice)
    inputs = read_inputs(space, notice, run_teacher=False)
    notice("The space and its data are sound. Timing a few training steps.")
    cost = estimate(space, inputs)
    if as_json:
        print_json(asdict(cost))
        return
    total = duration(cost.seconds_unpruned)
    if cost.seconds_unpruned > cost.seconds:
        total += f", or {duration(cost.seconds)} if pruning saves half the trials' steps"
    say(f"Runs:    {cost.trials} trials and {cost.retrainings} retrainings, {cost.at_once} at once")
    say(f"Trial:   about {duration(cost.seconds_per_trial)} for a whole one ({cost.device})")
    say(f"Time:    about {total}")
    say(f"Memory:  about {decimal(cost.memory_bytes_per_trial)} for each running trial")
    say(f"Disk:    up to {decimal(cost.disk_bytes)}")
