"""Pack the GPU check as one file, for a Linux machine that has Python and torch but no network.

    python -m benchmarks.gpu_check.pack [--python 3.12] [--machine x86_64] [--output dist/gpu-check.pyz]

There, run `python gpu-check.pyz`.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

from benchmarks.gpu_check import launcher

ROOT = Path(__file__).parents[2]
SOURCES = (
    "bertoxic",
    "search",
    "search_spaces",
    "benchmarks",
    "tests/__init__.py",
    "tests/encoders.py",
    "LICENSE",
)
# Those of the project's dependencies that the check imports, but for torch.
NEEDED = (
    *("filelock", "huggingface-hub", "nltk", "numpy", "platformdirs", "psutil", "pydantic", "pyyaml"),
    *("safetensors", "tokenizers", "transformers"),
)
# For transformers' Trainer. It depends on torch, so its dependencies are not downloaded.
TRAINER = "accelerate>=1.1"
MOST_BYTES = 50e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python", default="{}.{}".format(*sys.version_info), help="that machine's version")
    parser.add_argument("--machine", choices=["x86_64", "aarch64"], default="x86_64")
    parser.add_argument("--output", type=Path, default=Path("dist", "gpu-check.pyz"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as wheels:
        download(Path(wheels), options.python, options.machine)
        pack(Path(wheels), options.output)
    size = options.output.stat().st_size
    print(f"{options.output}: {size / 1e6:.1f} MB, for Python {options.python} on {options.machine}.")
    if size > MOST_BYTES:
        sys.exit(f"That is over {MOST_BYTES / 1e6:.0f} MB.")


def requirements() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [line for line in project["dependencies"] if re.split(r"[^\w-]", line)[0] in NEEDED]


def download(wheels: Path, python: str, machine: str) -> None:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", wheels, "--only-binary", ":all:"]
    pip += ["--constraint", ROOT / "constraints.txt", "--python-version", python]
    # Up to glibc 2.28, which torch's own wheels need.
    pip += [f"--platform=manylinux{tag}_{machine}" for tag in ("_2_28", "_2_17", "2014")]
    for packages in ([*requirements(), "pip"], ["--no-deps", TRAINER]):
        if subprocess.run([*pip, *packages]).returncode:
            sys.exit(f"pip could not download the wheels for Python {python} on {machine}.")


def pack(wheels: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, contents = Path(scratch, "kit"), Path(scratch, launcher.CONTENTS)
        (folder / "wheels").mkdir(parents=True)
        (folder / "requirements.txt").write_text("\n".join([*requirements(), TRAINER]))
        for wheel in wheels.iterdir():
            _uncompress(wheel, folder / "wheels" / wheel.name)
        with tarfile.open(contents, "w:xz", preset=2) as tar:
            for entry in folder.iterdir():
                tar.add(entry, entry.name)
            for name in SOURCES:
                tar.add(ROOT / name, name, filter=lambda file: None if "__pycache__" in file.name else file)
        output.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(Path(scratch, "draft"), "w") as kit:
            kit.write(launcher.__file__, "__main__.py")
            kit.write(contents, contents.name)
        shutil.move(Path(scratch, "draft"), output)


def _uncompress(wheel: Path, copy: Path) -> None:
    """xz over all the files together takes a third less than each wheel's own compression."""
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(copy, "w") as target:
        for entry in source.infolist():
            target.writestr(entry, source.read(entry), zipfile.ZIP_STORED)


if __name__ == "__main__":
    main()
