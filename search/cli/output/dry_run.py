"""`search --dry-run`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from rich.filesize import decimal

from search.cli.output.console import notice, print_json, say
from search.common.durations import duration
from search.planning.estimate import estimate
from search.planning.plan import Plan, make_plan
from search.space.distributions import Range, Subset, show
from search.space.space import Space


def show_plan(source: str, overrides: Mapping[str, Any], as_json: bool) -> None:
    plan = make_plan(source, overrides)
    for line in plan.notices():
        notice(line)
    cost, parts = estimate(plan), _parts(plan)
    if as_json:
        print_json(asdict(cost) | {"plan": parts})
        return
    for name, layout in parts["sources"].items():
        say(f"Source:  {name} ({', '.join(f'{key} {value}' for key, value in layout.items())})")
    say(f"Posts:   {', '.join(f'{count:,} {name}' for name, count in parts['posts'].items() if count)}")
    for name, family in plan.space.each_family.items():
        if name in plan.out_of_reach:
            say(f"Skipped: {name}, which needs about {duration(plan.out_of_reach[name])} here")
        else:
            say(f"Recipes: {_recipes(name, family)}")
    for change in plan.changes:
        say(f"Change:  {change}")
    total = duration(cost.seconds_unpruned)
    if cost.seconds_unpruned > cost.seconds:
        total += f", or {duration(cost.seconds)} if pruning saves half the trials' steps"
    say(f"Runs:    {cost.trials} trials and {cost.retrainings} retrainings, {cost.at_once} at once")
    say(f"Trial:   about {duration(cost.seconds_per_trial)} for a whole one ({cost.device})")
    say(f"Time:    about {total}")
    say(f"Memory:  about {decimal(cost.memory_bytes_per_trial)} for each running trial")
    say(f"Disk:    up to {decimal(cost.disk_bytes)}")


def _parts(plan: Plan) -> dict[str, Any]:
    splits = plan.data.inputs.splits
    names = ("train", "surplus", "post_labels", "dev", "holdout", "harmless_tuning", "harmless_report")
    return {
        "sources": splits.layouts,
        "posts": {name: len(getattr(splits, name)) for name in names},
        "space": {key: value for key, value in plan.space.content.items() if key != "conditions"},
        "changes": [change._asdict() for change in plan.changes],
        "out_of_reach": plan.out_of_reach,
        "unused_keys": plan.unused_keys,
    }


def _recipes(name: str, space: Space) -> str:
    lines = [name or " or ".join(space.possible("model.kind"))]
    for key, axis in space.axes.items():
        if key in space.keys_in_use:
            if isinstance(axis, Subset):
                values = f"any of {', '.join(map(show, axis.members))}"
            else:
                values = (" to " if isinstance(axis, Range) else ", ").join(map(show, axis.extremes()))
            lines.append(f"{key}: {values}")
    return "\n           ".join(lines)
