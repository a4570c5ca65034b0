"""Small scenes side by side: workers compute them, and only the calling process writes.

So a worker needs no access to the outputs, and one that is killed leaves nothing half done. The
caller loads no heavy library for this, and the workers start at once.
"""

from __future__ import annotations

import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from rspca.engine.cluster import connected
from rspca.engine.cost import cores, machine_memory
from rspca.engine.processes import Processes
from rspca.errors import RspcaError
from rspca.files import Staging, check_output
from rspca.io.locations import absolute
from rspca.pipeline.receipts import Receipt
from rspca.pipeline.schema import Pipeline

# Bytes of samples. A larger scene has blocks enough to keep the workers busy by itself.
LARGEST_HERE, LARGEST_ON_A_CLUSTER = 32_000_000, 256_000_000
PROCESS_BYTES = 500_000_000  # what a worker process may need for such a scene
CALLER_BYTES = 100_000_000
FEWEST = 4  # scenes for each process, which takes as long to start as several do to run


class Parcel(NamedTuple):
    """What a worker made of a scene. It has no summary if the scene was finished before."""

    digest: str
    summary: dict[str, Any] | None = None
    files: Sequence[Mapping[str, bytes]] = ()  # for each output, its files by their staged names
    inputs: Sequence[str] = ()  # the files that were read


Member = tuple[str, Pipeline, Receipt]
Outcome = Callable[[], dict[str, Any] | None]


def side_by_side(
    pipeline: Pipeline, members: Sequence[Member], pool: Any
) -> Generator[tuple[str, Outcome], None, None]:
    """Each scene's name, and what writes its outputs and gives its summary or raises its error.

    That gives None for a scene that the caller had better run itself.
    """
    with _workers(pipeline, len(members), pool) as (send, queued):
        waiting: deque[tuple[str, Outcome]] = deque()
        for name, single, receipt in members:
            wait = send(single, receipt) if queued and _is_free(single, receipt) else lambda: None
            waiting.append((name, partial(_unpacked, wait, single, receipt)))
            if len(waiting) > queued:
                yield waiting.popleft()
        yield from waiting


def _is_free(single: Pipeline, receipt: Receipt) -> bool:
    """Whether the outputs' names may be taken. Otherwise the caller says why not."""
    try:
        for path in map(Path, single.outputs):
            check_output(path, single.overwrite or path in receipt.intact)
    except (RspcaError, OSError):
        return False
    return True


@contextmanager
def _workers(pipeline: Pipeline, scenes: int, pool: Any) -> Iterator[tuple[Any, int]]:
    """Yields what sends off a scene, and how many to keep sent: none if workers gain nothing."""
    with ExitStack() as exits:
        if pipeline.scheduler:
            cluster = exits.enter_context(connected(pipeline.scheduler))
            seats = cluster.seats()
            shared = pool and cluster.submit(pickle.loads, pickle.dumps(pool))
            # Left to itself, the scheduler would send every scene to the worker that has the pool.
            turns = cycle(seats if pool and seats else [None])

            def send(single: Pipeline, receipt: Receipt) -> Callable[[], Any]:
                own = (single.with_inputs(absolute), receipt.settings, receipt.finished)
                task = partial(_run_away, largest=LARGEST_ON_A_CLUSTER)
                return partial(cluster.result, cluster.submit(task, shared, *own, seat=next(turns)))

            yield send, 4 * (pipeline.workers or len(seats) or 1)
            return
        memory = (pipeline.memory or machine_memory() // 2 or 4 * 10**9) - CALLER_BYTES
        room = (
            pipeline.workers
            if pipeline.workers and not pipeline.memory
            else memory // PROCESS_BYTES
        )
        count = min(pipeline.workers or cores(), scenes // FEWEST, room)
        if count < 2:
            yield None, 0
            return
        processes = exits.enter_context(Processes(count, pool, pipeline.scratch))
        share = {"memory": pipeline.memory and memory // count}

        def start(single: Pipeline, receipt: Receipt) -> Callable[[], Any]:
            own = (single.model_copy(update=share), receipt.settings, receipt.finished)
            return processes.submit(partial(_run_away, largest=LARGEST_HERE), *own)

        yield start, 2 * count + 1


def _run_away(pool: Any, *member: Any, largest: int) -> Parcel | None:
    # Imported on the worker alone, since it loads every library.
    return import_module("rspca.pipeline.members").run_away(pool, *member, largest)


def _unpacked(
    wait: Callable[[], Parcel | None], single: Pipeline, receipt: Receipt
) -> dict[str, Any] | None:
    if (parcel := wait()) is None:
        return None
    if parcel.summary is None:
        return receipt.skipped
    replaceable = receipt.replaceable(parcel.digest)
    with Staging(overwrite=single.overwrite, replaceable=replaceable) as staging:
        try:
            for output, files in zip(single.outputs, parcel.files, strict=True):
                folder = staging.reserve(output, parcel.inputs).parent
                for name, content in files.items():
                    (folder / Path(name).name).write_bytes(content)
            receipt.write(parcel.digest, staging, parcel.summary)
        except OSError as error:
            raise RspcaError(f"Cannot write {output}: {error.strerror}.") from None
        staging.commit()
    return parcel.summary
