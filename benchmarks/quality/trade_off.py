"""What a threshold trades: `python -m benchmarks.quality.trade_off --model bertoxic --news val.csv`.

The news comments are corpus/val.csv of github.com/conversationai/unhealthy-conversations. Their licence
is for non-commercial use, so nothing downloads them. Neither they nor HateCheck may choose a threshold.
"""

import argparse
from itertools import chain

import numpy as np
import pandas as pd

from bertoxic import score
from bertoxic.data.datasets.hatecheck import load_hatecheck
from bertoxic.data.datasets.wikipedia import load_wikipedia
from bertoxic.detector import splits_of
from bertoxic.metrics.rates import Rate, in_percent
from search import load_detector

THRESHOLDS = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5)


def healthy_comments(path: str) -> list[str]:
    table = pd.read_csv(path, keep_default_na=False)
    wanted = {"healthy": 1, "hostile": 0, "antagonize": 0, "healthy:confidence": 1, "hostile:confidence": 1}
    return table.comment[(table[list(wanted)] == pd.Series(wanted)).all(axis=1)].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="bertoxic")
    parser.add_argument("--news", help="Without it, that column is left out.")
    options = parser.parse_args()
    detector, cases = load_detector(options.model), load_hatecheck()
    texts = {
        "Wikipedia": load_wikipedia().report,
        **({"Healthy news": healthy_comments(options.news)} if options.news else {}),
        "Neutral mentions": list(chain(*cases.mentions.values())),
        "Respelt abuse": list(chain(*cases.only_respelt().abuse.values())),
        "Threats": cases.abuse["threat_dir_h"] + cases.abuse["threat_norm_h"],
    }
    scores = {name: np.array([post.score for post in detector.predict(own)]) for name, own in texts.items()}
    groups = np.repeat(list(cases.mentions), list(map(len, cases.mentions.values())))
    gold, own = splits_of(detector).dev, detector.decoder.post_threshold

    names = [f"{name} ({len(own):,})" for name, own in texts.items()]
    print("| Threshold | Dev F1 |", " | ".join(names), "| Worst group |")
    for threshold in sorted({*THRESHOLDS, own}):
        f1 = score(detector.predict((post.text for post in gold), threshold), gold).f1
        rates = [Rate(int((found >= threshold).sum()), len(found)) for found in scores.values()]
        worst = pd.Series(scores["Neutral mentions"] >= threshold).groupby(groups).mean().max()
        cells = [f"{rate.share:.1%} ({in_percent(rate.interval)})" for rate in rates]
        print(
            f"| {threshold:g}{', its own' * (threshold == own)} | {f1:.3f} |",
            *(f"{c} |" for c in cells),
            f"{worst:.1%} |",
        )


if __name__ == "__main__":
    main()
