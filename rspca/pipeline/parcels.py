"""Small scenes side by side, in worker processes or on a cluster.

A cluster's workers send their outputs back, so they need no access to the folder. The caller loads
no heavy library for any of this, and the workers start at once.
"""

from __future__ import annotations

import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
Send = Callable[[Pipeline, Receipt], Outcome]


def side_by_side(
    pipeline: Pipeline, members: Sequence[Member], pool: Any
) -> Generator[tuple[str, Outcome], None, None]:
    """Each scene's name, and what writes its outputs and gives its summary or raises its error.

    The caller runs the scenes that are passed over, or for which that gives None.
    """
    workers = (
        _cluster(pipeline, pool) if pipeline.scheduler else _processes(pipeline, members, pool)
    )
    with workers as (send, queued):
        waiting: deque[tuple[str, Outcome]] = deque()
        for name, single, receipt in members:
            if queued and _is_free(single, receipt):
                waiting.append((name, send(single, receipt)))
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
def _cluster(pipeline: Pipeline, pool: Any) -> Iterator[tuple[Send, int]]:
    """Yields what sends off a scene, and how many to keep sent."""
    with connected(pipeline.scheduler or "") as cluster:
        seats = cluster.seats()
        shared = pool and cluster.submit(pickle.loads, pickle.dumps(pool))
        # Left to itself, the scheduler would send every scene to the worker that has the pool.
        turns = cycle(seats if pool and seats else [None])

        def send(single: Pipeline, receipt: Receipt) -> Outcome:
            own = single.with_inputs(absolute), receipt.settings, receipt.finished
            task = partial(_on_worker, "run_away", largest=LARGEST_ON_A_CLUSTER)
            future = cluster.submit(task, shared, *own, seat=next(turns))
            return partial(_unpacked, partial(cluster.result, future), single, receipt)

        yield send, 4 * (pipeline.workers or len(seats) or 1)


@contextmanager
def _processes(
    pipeline: Pipeline, members: Sequence[Member], pool: Any
) -> Iterator[tuple[Send, int]]:
    """Likewise; none are to be sent if processes would gain nothing."""
    memory = (pipeline.memory or machine_memory() // 2 or 4 * 10**9) - CALLER_BYTES
    count = min(pipeline.workers or cores(), len(members) // FEWEST)
    if pipeline.memory or not pipeline.workers:
        count = min(count, memory // PROCESS_BYTES)
    folders = {Path(output).parent for _, single, _ in members for output in single.outputs}
    folders |= {Path(pipeline.scratch)} if pipeline.scratch else set()
    with Processes(max(count, 1), pool if count > 1 else None, folders) as processes:

        def send(single: Pipeline, receipt: Receipt) -> Outcome:
            own = single.model_copy(update={"memory": pipeline.memory and memory // count})
            task = partial(_on_worker, "run_nearby", largest=LARGEST_HERE)
            return processes.submit(task, own, receipt)

        yield send, len(members) * (count > 1)


def _on_worker(name: str, *arguments: Any, largest: int) -> Any:
    # Imported there alone, since it loads every library.
    return getattr(import_module("rspca.pipeline.members"), name)(*arguments, largest)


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
