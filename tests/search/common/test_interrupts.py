import signal
import subprocess
import sys

import pytest

PROGRAM = """
import signal, sys, time
from search.common.interrupts import interrupt_on_sigterm

class Finalized:
    def __del__(self):
        signal.raise_signal(int(sys.argv[1]))

interrupt_on_sigterm()
try:
    Finalized()
    for _ in range(600):
        time.sleep(0.1)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_lands_in_a_finalizer_still_interrupts(number):
    done = subprocess.run([sys.executable, "-c", PROGRAM, str(number.value)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
