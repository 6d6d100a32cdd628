"""The gate's verdict: one line, and a row for each comparison."""

from collections.abc import Mapping
from typing import Any

from search.cli.output.console import say, say_table


def show_verdict(reason: str, evidence: Mapping[str, Any]) -> None:
    say(reason)
    for failure in evidence.get("failures", []):
        say(f"  {failure}")
    if "recall" not in evidence:
        return
    rows, gains = [], set(evidence["better_in"])
    for each in evidence["comparisons"] + evidence["recall"]:
        style = ".3f" if each["measure"] == "F1" else ".1%"
        result = "better" if each["measure"] in gains else "ok"
        gains.discard(each["measure"])  # Only the first sample of a measure can show a gain.
        if each["largest_loss"] > each["margin"]:
            result = "FAILS"
        figures = {"challenger": each["challenger"], "champion": each["champion"]}
        figures |= {"may lose": max(0, each["largest_loss"]), "margin": each["margin"]}
        cells = {name: format(value, style) for name, value in figures.items()}
        rows.append(
            {"": each["measure"], **cells, "result": result, "on": f"{each['posts']:,} {each['judged_on']}"}
        )
    say()
    say_table(rows)
    say()
