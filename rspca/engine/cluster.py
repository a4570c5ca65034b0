"""A dask.distributed cluster, whose loss ends a run with one message."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from rspca.errors import RspcaError
from rspca.io.locations import redact

_LOGGERS = ("distributed", "distributed.client", "asyncio")
PATIENCE = 30  # seconds to wait for a silent scheduler, or for a first or a new worker


class Cluster:
    """Starts tasks and waits for them. A `patient` one waits as long as a first worker takes."""

    def __init__(self, client: Any, patient: bool = False) -> None:
        self.client, self.address, self._patient = client, client.scheduler.address, patient
        self._staffed = time.monotonic()  # when a worker was last seen

    def seats(self) -> list[str]:
        """The address of a worker for each of its threads."""
        with self._guarded():
            threads = self.client.sync(self.client.scheduler.ncores, callback_timeout=PATIENCE)
        if threads:
            self._staffed, self._patient = time.monotonic(), False
        return [worker for worker, count in sorted(threads.items()) for _ in range(count)]

    def submit(self, task: Callable[..., Any], *args: Any, seat: str | None = None) -> Any:
        where = {"workers": seat, "allow_other_workers": True} if seat else {}
        with self._guarded():
            return self.client.submit(task, *args, pure=False, **where)

    def start(self, graph: dict[Any, Any], keys: list[Any]) -> list[Any]:
        with self._guarded():
            return self.client.get(graph, keys, sync=False)

    def result(self, future: Any) -> Any:
        """A task's value, or its own error."""
        from distributed import KilledWorker, wait

        self._staffed = time.monotonic()
        while True:
            try:
                with self.client.as_current():
                    wait(future, timeout=1)
                return future.result(timeout=10 * PATIENCE)  # this includes the transfer
            except KilledWorker:
                raise RspcaError(
                    "Several workers died on the same task. Give them more memory, or pass a "
                    "smaller --block-size."
                ) from None
            except Exception as error:
                if future.status == "error":
                    raise future.exception() from None
                if not isinstance(error, TimeoutError):
                    raise self._lost() from None
            if not (self.seats() or self._patient) and time.monotonic() > self._staffed + PATIENCE:
                raise ClusterLost(
                    f"The scheduler {redact(self.address)} has had no workers for {PATIENCE} s. "
                    "Start some, and run again."
                )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (OSError, CancelledError):
            raise self._lost() from None
        except Exception:
            if self.client.status == "running":
                raise
            raise self._lost() from None

    def _lost(self) -> RspcaError:
        return ClusterLost(
            f"Lost the scheduler {redact(self.address)}, or it dropped the work. Check that it "
            "is running, and run again."
        )


class ClusterLost(RspcaError):
    """No more work can be done, on any scene."""


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """The cluster of a scheduler."""
    try:
        from distributed import Client
    except ImportError:
        raise RspcaError("A scheduler needs dask.distributed: pip install distributed") from None
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        problem = f"Cannot reach the scheduler {address}: {error}. Check that it is running."
        raise RspcaError(redact(problem)) from None
    # The client logs a traceback for each try at a lost scheduler; the run's error says it once.
    levels = {log: log.level for log in map(logging.getLogger, _LOGGERS)}
    for log in levels:
        log.setLevel(logging.CRITICAL + 1)
    try:
        cluster = Cluster(client)
        # Results skip the scheduler where the workers are known to be within reach.
        client.direct_to_workers = all("//127.0.0.1:" in seat for seat in cluster.seats())
        yield cluster
    finally:
        with suppress(OSError, CancelledError):
            client.close(timeout=2)
        for log, level in levels.items():
            log.setLevel(level)
