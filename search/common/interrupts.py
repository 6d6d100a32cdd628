"""Ending a search by a signal."""

import _thread
import signal
import sys
import threading

REPEAT_SECONDS = 0.1


def interrupt_on_sigterm() -> None:
    """From now on SIGTERM ends this process as tidily as Ctrl-C, and neither gets lost."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report = sys.unraisablehook

    def repeat_or_report(unraisable: "sys.UnraisableHookArgs") -> None:
        # Python drops an interrupt that lands in a finalizer. One sent from here would land in this hook.
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            threading.Timer(REPEAT_SECONDS, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            report(unraisable)

    sys.unraisablehook = repeat_or_report
