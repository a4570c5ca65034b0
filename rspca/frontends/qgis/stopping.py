"""A stand-in for SIGTERM on Windows, where a process without a console can only be killed."""

import _thread
import signal
import threading
import time
from pathlib import Path


def stop_when_exists(file: str) -> None:
    """Run the main thread's handler of SIGTERM once `file` appears."""

    def watch() -> None:
        # A command installs its handler a moment after it starts.
        while not (Path(file).exists() and callable(signal.getsignal(signal.SIGTERM))):
            time.sleep(0.1)
        _thread.interrupt_main(signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
