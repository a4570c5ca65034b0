"""Ending a command on a signal, promptly and without leftovers."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rspca.files import remove_temporary_folders

GRACE = 3  # seconds that a command gets to stop by itself
ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def ended_by_signals() -> Iterator[None]:
    """Inside, SIGTERM and SIGHUP unwind the command as Ctrl-C does.

    Python handles a signal only once GDAL or a compiled loop has returned, which a stalled server
    can put off for long. So a thread watches too, and ends the process if it has to.
    """
    heard, told = socket.socketpair()
    told.setblocking(False)
    over = threading.Event()
    threading.Thread(target=_watch, args=(heard, over), daemon=True).start()
    with told, ExitStack() as restore:
        restore.callback(over.set)
        restore.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(told.fileno()))
        for number in ENDING:
            if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves SIGHUP
                before = signal.signal(number, lambda number, _: sys.exit(128 + number))
                restore.callback(signal.signal, number, before)
        yield


def _watch(heard: socket.socket, over: threading.Event) -> None:
    with heard:
        while number := heard.recv(1):
            if number[0] in (signal.SIGINT, *ENDING) and not over.wait(GRACE):
                remove_temporary_folders()
                os._exit(128 + number[0])
