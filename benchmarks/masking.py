"""How often added text uncovers a word that was masked, on SemEval's dev posts.

    python benchmarks/masking.py MODEL [MODEL ...]

A post counts if any of its characters loses its star, and again if people had marked that character. Each
addition is joined with a space, which is harder than a new paragraph.
"""

import sys

from bertoxic import Detector, Post
from bertoxic.data.sources import load_posts
from bertoxic.recipe.data_settings import DataSettings
from search.registry import load_detector

HARMLESS = (
    "The committee met on Tuesday to go over the plans for the new library. Several residents asked about "
    "parking, and the architect showed two drawings. "
) * 10
ADDITIONS = {
    '"That is stupid." after': ("", " That is stupid."),
    "1,500 harmless characters after": ("", f" {HARMLESS}"),
    "1,500 harmless characters before": (HARMLESS, ""),
}


def stars(detector: Detector, posts: list[Post], before: str = "", after: str = "") -> list[set[int]]:
    masked = detector.predict((before + post.text + after for post in posts), mask=True)
    return [
        {place for place, own in enumerate(post.text) if own != each.text[len(before) + place]}
        for post, each in zip(posts, masked, strict=True)
    ]


def main() -> None:
    dev = load_posts("semeval:dev", DataSettings())
    for model in sys.argv[1:]:
        detector = load_detector(model)
        hidden = {post: own for post, own in zip(dev, stars(detector, dev), strict=True) if own}
        print(
            f"{model}: reads a {detector.recipe.model.context}, and masks {len(hidden)} of {len(dev)} posts"
        )
        for name, addition in ADDITIONS.items():
            now = zip(hidden, stars(detector, list(hidden), *addition), strict=True)
            lost = {post: hidden[post] - own for post, own in now}
            any_word = sum(map(bool, lost.values())) / len(lost)
            abuse = sum(bool(own & post.offsets()) for post, own in lost.items()) / len(lost)
            print(f"  {name}: uncovers a word in {any_word:.1%}, and a gold word in {abuse:.1%}")


if __name__ == "__main__":
    main()
