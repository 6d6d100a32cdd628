"""What a dead process has left is removed, and nothing else."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from search.common import scratch
from search.common.scratch import MARK, scratch_folder, sweep, temporary_files_in_scratch

OWNER = """
import sys
from search.common.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "weights").touch()
    print(folder, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def start_python(code, **variables):
            process = subprocess.Popen(
                [sys.executable, "-c", code],
                env=os.environ | {"TMPDIR": str(tmp_path)} | variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            return stack.enter_context(process), Path(process.stdout.readline().strip())

        yield start_python


def test_the_next_start_removes_what_a_dead_owner_had_and_spares_a_neighbour(start, tmp_path):
    (dead, abandoned), (_, used) = start(OWNER), start(OWNER)
    orphan, worker = (
        start("print(flush=True); open(0).read()", **{MARK: str(f)})[0] for f in (abandoned, used)
    )
    (tmp_path / "bertoxic-notes").mkdir()
    dead.kill()
    dead.wait()
    with scratch_folder(tmp_path):
        assert orphan.wait(60) == -9 and worker.poll() is None
    assert set(tmp_path.iterdir()) == {used.parent, tmp_path / "bertoxic-notes"}
    assert (used / "weights").exists()


@pytest.mark.parametrize("doubt", ["another host", "no lock"])
def test_a_folder_is_spared_unless_its_owner_is_proved_dead(start, tmp_path, doubt):
    owner, folder = start(OWNER)
    owner.kill()
    owner.wait()
    if doubt == "another host":
        (folder.parent / scratch._HOST).write_text("elsewhere")
    else:
        (folder.parent / scratch._LOCK).unlink()
    sweep(tmp_path)
    assert (folder / "weights").exists()


def test_a_commands_temporary_files_go_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with temporary_files_in_scratch(), scratch_folder() as other:
        assert Path(tempfile.mkdtemp()).parents[2] == other.parents[1] == tmp_path
    assert tempfile.gettempdir() == str(tmp_path) and not list(tmp_path.iterdir())
