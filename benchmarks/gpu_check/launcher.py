"""The start of a packed GPU check. It needs only the standard library, and installs nothing on the machine.

Of the wheels that it carries, it uses those whose packages the machine lacks, or has in too old a version.
"""

import json
import os
import platform
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from importlib.util import find_spec
from pathlib import Path

CONTENTS = "contents.tar.xz"


def main() -> int:
    if sys.version_info < (3, 11) or not find_spec("torch"):
        print("Run this with a Python that has torch, and is 3.11 or later.", file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory(prefix="bertoxic-kit-") as scratch:
        folder = Path(scratch)
        with (
            zipfile.ZipFile(sys.argv[0]) as kit,
            tarfile.open(fileobj=kit.open(CONTENTS), mode="r|xz") as tar,
        ):
            tar.extractall(folder, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
        try:
            add_missing_packages(folder)
        except subprocess.CalledProcessError:
            version = "{}.{}".format(*sys.version_info)
            print(
                "These wheels do not suit this machine. Pack them with "
                f"`make gpu-check FOR_PYTHON={version} FOR_MACHINE={platform.machine()}`.",
                file=sys.stderr,
            )
            return 2
        command = [sys.executable, "-m", "benchmarks.gpu_check", *sys.argv[1:]]
        return subprocess.run(command, cwd=folder, env=_with_path(folder, folder / "packages")).returncode


def add_missing_packages(folder: Path) -> None:
    wheels = folder / "wheels"
    # pip runs from its wheel, as not every environment has it.
    options = {"env": _with_path(*wheels.glob("pip-*.whl")), "check": True, "stdout": subprocess.PIPE}
    pip = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "install", "--quiet"]
    pip += ["--no-index", "--no-cache-dir", "--root-user-action", "ignore"]
    asking = ["--dry-run", "--report", "-", "--find-links", wheels, "-r", folder / "requirements.txt"]
    if missing := json.loads(subprocess.run([*pip, *asking], **options).stdout)["install"]:
        print("Brought along:", ", ".join(sorted(each["metadata"]["name"] for each in missing)), flush=True)
        files = [each["download_info"]["url"] for each in missing]
        subprocess.run(
            [*pip, "--no-deps", "--no-compile", "--target", folder / "packages", *files], **options
        )


def _with_path(*entries: Path) -> dict[str, str]:
    path = filter(None, [*map(str, entries), os.environ.get("PYTHONPATH")])
    return {**os.environ, "PYTHONPATH": os.pathsep.join(path)}


if __name__ == "__main__":
    sys.exit(main())
