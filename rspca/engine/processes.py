"""Worker processes on this machine, for work that Python's lock would keep to one core.

`multiprocessing` would run the user's script again in each of them, and its pools do not survive
the loss of one. These are plain subprocesses that take pickled calls on their standard input.
"""

from __future__ import annotations

import _thread
import gc
import os
import pickle
import queue
import secrets
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from rspca import files
from rspca.errors import RspcaError

LIVES = 3  # a call that kills this many processes has failed
GRACE = 2  # seconds that a process gets to stop by itself


class Processes:
    """Calls `function(shared, again, *args)` in `count` processes.

    Each is sent `shared` only once. `again` is true if a process died in an earlier try, and
    what it left in the `folders` is removed at the end.
    """

    def __init__(self, count: int, shared: Any, folders: Iterable[Path]) -> None:
        self._shared, self._folders, self._own = pickle.dumps(shared), folders, threading.local()
        self._all: list[Any] = []
        self._threads = ThreadPoolExecutor(count, "rspca")
        self._closed, self._lock = False, threading.Lock()
        self._prefix = f"{files.prefix}{secrets.token_hex(4)}-"
        own = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        self._environment = os.environ | _gdal_options() | own

    def submit(self, function: Callable[..., Any], *args: Any) -> Callable[[], Any]:
        """Returns what waits for the result."""
        return self._threads.submit(self._call, function, args).result

    def _call(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        for life in range(LIVES):
            fresh = getattr(self._own, "process", None) is None
            process = self._own.process = self._start() if fresh else self._own.process
            call = pickle.dumps((function, (life > 0, *args)))
            try:
                for message in (self._shared, call) if fresh else (call,):
                    pickle.dump(message, process.stdin)
                process.stdin.flush()
                value, error = pickle.load(process.stdout)
            except (OSError, ValueError, EOFError, pickle.UnpicklingError):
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
            words, pipe = [sys.executable, "-P", "-m", __name__, self._prefix], subprocess.PIPE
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
            with suppress(OSError):
                process.stdin.close()
        for process in self._all:
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE)
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._all:
            process.wait()
            process.stdout.close()
        for folder in self._folders:
            for left in folder.glob(f"{self._prefix}*"):
                files.remove_temporary_folders(left)


def _gdal_options() -> dict[str, str]:
    """Those that the caller set with `rasterio.Env`, such as credentials."""
    env = sys.modules.get("rasterio.env")
    return {key: str(value) for key, value in env.getenv().items()} if env and env.hasenv() else {}


def _listen(messages: queue.SimpleQueue[bytes | None]) -> None:
    """The input ends when the caller is done or dead, and that stops any call under way."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    _thread.interrupt_main(signal.SIGTERM)
    messages.put(None)


def _serve() -> None:
    files.prefix = sys.argv[1]
    gc.set_threshold(200_000)  # as on the command line, for a quick start
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing printed is taken for an answer
    messages: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(messages,), daemon=True).start()
    received = (pickle.loads(message) for message in iter(messages.get, None))
    shared = next(received, None)
    for function, args in received:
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
    with suppress(SystemExit, BrokenPipeError):
        _serve()
    os._exit(0)  # all is cleaned up by now, and unloading the libraries takes time
