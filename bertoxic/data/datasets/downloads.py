"""The public data files: taken from the data folder, or downloaded into it once."""

from pathlib import Path
from typing import Any

from bertoxic.core import settings
from bertoxic.core.errors import BertoxicError, MissingResourceError

TIMEOUT_SECONDS = 5

_HOST = "https://raw.githubusercontent.com"
_TOXIC_SPANS = f"{_HOST}/ipavlopoulos/toxic_spans/beaf170538df8275c3447b2e26070f2f82e55272"
_CONTEXT_TOXICITY = f"{_HOST}/ipavlopoulos/context_toxicity/5df49c294e6a41f0ba351e65fda7c315aa4cc168"
# The address of each folder, and the SHA-256 of each file in it.
FOLDERS = {
    "semeval": f"{_TOXIC_SPANS}/SemEval2021/data",
    "raters": f"{_TOXIC_SPANS}/data",
    "hatexplain": f"{_HOST}/hate-alert/HateXplain/01d742279dac941981f53806154481c0e15ee686/Data",
    "wikitalk": f"{_CONTEXT_TOXICITY}/data/CAT_LARGE",
    "hatecheck": f"{_HOST}/paul-rottger/hatecheck-data/d84302298ceeb34f4b0dde2d8a1f4932c2caa612",
}
DOWNLOADS = {
    "semeval/tsd_train.csv": "b538ea2d64ed7c306ff8f010a25a5286bef6ce61d469042482ba64efc1ddd6cd",
    "semeval/tsd_trial.csv": "6bb8e9a16470c0269ac8727fd8bb77df68d8fb27955d9f5ff29ad724505622e8",
    "semeval/tsd_test.csv": "74f4dd086667fdad6198539ff9201d1f25f3a94c5169da1e7643a949974bf6b8",
    "raters/comments.csv": "76cd6ebd10a890d269c0a7e5e451f3da12375219906f314fd9cfb1e18b1a905f",
    "raters/annotations.csv": "f67725aa9de73cd4ef9050222f6ae985ef0e33e8da89cb8137ffeb9a1d0fc32b",
    "raters/spans.csv": "389c6964db5d96d79ecfe038aa4ffe04abafd64b6d6427fbad4ec7fb2c7672aa",
    "hatexplain/dataset.json": "63bb3340fee0ec469b09690d04cb68f7c187787dd8b83807f071892c084967fb",
    "wikitalk/gn.csv": "def84ddcff46dfd628e3d37c9c81b9cb81d7cf35e82197212a5758c0d24fb667",
    "wikitalk/gc.csv": "7939002c35bfdaf4c406e8fb7e206dfe5a6801b24f60bf6faa51442a26701dea",
    "hatecheck/test_suite_cases.csv": "ecf0dc1e93fccc90b6f880e632b19e635c0f0a68b3157915a9e20b6938f121cf",
}
# Searches and models make do without these.
OPTIONAL = ("wikitalk/", "hatecheck/")


def data_file(name: str) -> Path:
    """The path of one of `DOWNLOADS`. Checksums guard downloads only: a file in place is taken as it is."""
    path, (folder, file) = settings.data_dir() / name, name.split("/")
    url = f"{FOLDERS[folder]}/{file}"
    try:
        problem = None if path.is_file() else _download(url, DOWNLOADS[name], path)
    except OSError as error:
        problem = f"its folder cannot be written ({error.strerror})"
    if problem:
        raise MissingResourceError(
            f"{path} is missing, and {problem}. Save {url} there, or run `bertoxic data fetch` "
            "on a connected machine and set BERTOXIC_DATA_DIR to a copy of its data folder."
        )
    return path


def read_table(name: str, columns: dict[str, type]) -> Any:
    """Those columns of one of `DOWNLOADS`, as a DataFrame."""
    import pandas as pd

    path = data_file(name)
    try:
        return pd.read_csv(path, usecols=list(columns), dtype=columns, keep_default_na=False)
    except OSError as error:
        raise BertoxicError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    except ValueError as error:
        raise damaged(path, str(error).strip()) from None


def damaged(path: Path, cause: str) -> BertoxicError:
    return BertoxicError(
        f"{path} is not the published file ({cause}). Delete it and run `bertoxic data fetch`."
    )


def _download(url: str, sha256: str, path: Path) -> str | None:
    """Why it failed, if it did."""
    if settings.offline():
        return "BERTOXIC_OFFLINE forbids downloads"
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    # pooch would do this too, but its error hides the cause.
    path.parent.mkdir(parents=True, exist_ok=True)
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    try:
        pooch.retrieve(url, f"sha256:{sha256}", fname=path.name, path=path.parent, downloader=downloader)
    except requests.HTTPError as error:
        return f"its server answered {str(error).partition(' for url')[0]}"
    except requests.RequestException:
        return "its server cannot be reached"
    except ValueError:
        return "the download had the wrong checksum and was discarded"
    return None
