"""Worker processes on this machine, for work that Python's lock would keep to one core.

`multiprocessing` would run the user's script again in each of them, and its pools do not survive
the loss of one. These are plain subprocesses that take pickled calls on their standard input.
"""

from __future__ import annotations

import gc
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from rspca.errors import RspcaError
from rspca.files import remove_temporary_folders, temporary_folder

LIVES = 3  # a call that kills this many processes has failed


class Processes:
    """Calls `function(shared, *args)` in `count` processes. Each is sent `shared` only once."""

    def __init__(self, count: int, shared: Any, scratch: str | None) -> None:
        self._shared, self._own = pickle.dumps(shared), threading.local()
        self._all: list[subprocess.Popen[bytes]] = []
        self._threads = ThreadPoolExecutor(count, "rspca")
        self._closed, self._lock = False, threading.Lock()
        (parent := Path(scratch or tempfile.gettempdir())).mkdir(parents=True, exist_ok=True)
        self._folder = temporary_folder(parent, private=True)  # for what a killed one leaves
        own = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        self._environment = os.environ | _gdal_options() | own | {"TMPDIR": str(self._folder)}

    def submit(self, function: Callable[..., Any], *args: Any) -> Callable[[], Any]:
        """Returns what waits for the result."""
        return self._threads.submit(self._call, pickle.dumps((function, args))).result

    def _call(self, message: bytes) -> Any:
        for _ in range(LIVES):
            fresh = getattr(self._own, "process", None) is None
            process = self._own.process = self._start() if fresh else self._own.process
            try:
                process.stdin.write(self._shared * fresh + message)
                process.stdin.flush()
                value, error = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                self._own.process = None
                continue
            if error:
                raise error
            return value
        raise RspcaError(f"{LIVES} worker processes died on it. Check that there is enough memory.")

    def _start(self) -> Any:
        with self._lock:
            if self._closed:
                raise RspcaError("The run was stopped.")
            words, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
            self._all.append(
                subprocess.Popen(words, stdin=pipe, stdout=pipe, env=self._environment)
            )
            return self._all[-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
        for process in self._all:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._all:
            with suppress(OSError), process:  # closes its pipes, and waits
                pass
        remove_temporary_folders(self._folder)


def _gdal_options() -> dict[str, str]:
    """Those that the caller set with `rasterio.Env`, such as credentials."""
    env = sys.modules.get("rasterio.env")
    return {key: str(value) for key, value in env.getenv().items()} if env and env.hasenv() else {}


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides
    gc.set_threshold(200_000)  # as on the command line, for a quick start
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing printed is taken for an answer
    with suppress(EOFError, OSError), answers:
        shared = pickle.load(sys.stdin.buffer)
        while True:
            function, args = pickle.load(sys.stdin.buffer)
            answer: tuple[Any, Exception | None]
            try:
                answer = function(shared, *args), None
            except RspcaError as error:
                answer = None, RspcaError(str(error))
            except Exception:
                answer = None, RuntimeError(f"In a worker process:\n{traceback.format_exc()}")
            pickle.dump(answer, answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
