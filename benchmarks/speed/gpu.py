"""Steps and whole searches on a GPU. All the parts take about a quarter of an hour on an H100.

    python -m benchmarks.speed.gpu [steps] [paper] [full] [large] [--folder FOLDER] [--time 5m]

Each search is a whole command, in a new home with an empty cache. The encoders should be downloaded already.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from benchmarks.speed.ratios import print_ratio, print_setting, reset_peak_memory

PARTS = ("steps", "paper", "full", "large")
ROUNDS, STEPS = 3, 100
PAPER_ROWS = "only=[BERToxic, EDA, HateXplain, Multi-task, Late fusion]"
LARGE = ("model.encoder=FacebookAI/roberta-large", "train.learning_rate=3e-5")


def steps() -> None:
    import torch

    from benchmarks.speed.training import RECIPE, our_rate, trainer_rate
    from bertoxic.models.hardware.devices import Device
    from bertoxic.training.data_plan import corpus_for

    print_setting(device := Device.choose("cuda"))
    corpus, theirs = corpus_for(RECIPE), [trainer_rate(device, STEPS // 2) for _ in range(ROUNDS)]
    print("Real tokens a second, ours / a tuned Trainer's at 16 posts = median ratio (lowest to highest)")
    for size, context in [(16, "post"), ("4000 tokens", "sentence")]:
        keys = {"train.batch_size": size, "model.context": context}
        corpus.graphs.clear()
        reset_peak_memory(device)
        ours = [our_rate(RECIPE.replace(keys), corpus, device, STEPS) for _ in range(ROUNDS)]
        peak = torch.cuda.max_memory_reserved() / 1e9
        print_ratio(f"Batches of {size}, in {peak:.1f} GB", ours, theirs)


def command(home: Path, *arguments: str) -> tuple[dict, float, float]:
    """Its result, and when it began and ended."""
    own = {"BERTOXIC_HOME": str(home), "BERTOXIC_CACHE_DIR": str(home / "cache")}
    own |= dict.fromkeys(
        ("BERTOXIC_STORAGE", "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "RAY_ADDRESS"), ""
    )
    began = time.time()
    line = [sys.executable, "-P", "-m", "search.cli", *arguments, "--json"]
    output = subprocess.run(line, env=os.environ | own, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output), began, time.time()


def search(home: Path, *arguments: str) -> None:
    result, began, ended = command(home, "search", *arguments, "--name", home.name)
    (home / "result.json").write_text(json.dumps(result))
    runs = [json.loads(file.read_bytes()) for file in home.glob("searches/*/runs/*.json")]
    trials = [run for run in runs if run["purpose"] == "trial"]
    states = Counter(
        "cut short"
        if run["cut_short"] or (run["outcome"] or {}).get("record", {}).get("cut_short")
        else run["state"]
        for run in trials
    )
    print(
        f"{home.name}: {ended - began:.0f} s. The first trial began after "
        f"{min(run['started'] for run in runs) - began:.0f} s, and finalization took "
        f"{ended - max(run['ended'] for run in runs):.0f} s. Trials: {dict(states)}, with a median of "
        f"{median(run['seconds'] for run in trials):.0f} s. Holdout F1: {result['holdout_f1']}.",
        flush=True,
    )
    for each in (each for each in result["effects"] if each["interval"]):
        reach = (each["interval"][1] - each["interval"][0]) / 2
        print(f"  {each['key']} {each['value']}: {each['f1']:+.4f} ±{reach:.4f}, {each['conclusion']}")


def paper(home: Path) -> None:
    search(home, "paper", "--set", PAPER_ROWS)
    table, began, ended = command(home, "table", home.name)
    scores = ", ".join(f"{row['name']} {row['test']['f1']:.3f}" for row in table["rows"])
    print(f"table: {ended - began:.0f} s. Test F1: {scores}.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--folder", type=Path, help="keeps the searches (default: they are deleted)")
    parser.add_argument("--time", default="5m", help="the budget of `full`")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts or PARTS:
            home = (options.folder or Path(scratch)).resolve() / part
            if part == "steps":
                subprocess.run(
                    [sys.executable, "-c", "from benchmarks.speed.gpu import steps; steps()"], check=True
                )
            elif part == "paper":
                paper(home)
            elif part == "full":
                search(home, "full", "--time", options.time)
            else:
                search(home, "full", "--trials", "1", *(f"--set={key}" for key in LARGE))


if __name__ == "__main__":
    main()
