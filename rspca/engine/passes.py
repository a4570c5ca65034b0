"""Map kernels over blocks, on threads or on a dask cluster, and take the results in order."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from itertools import cycle
from typing import Any, TypeVar

import rasterio
from threadpoolctl import ThreadpoolController

from rspca.engine.cluster import Cluster, connected
from rspca.engine.cost import Cost, default_workers
from rspca.engine.needs import Needs
from rspca.engine.planner import Plan, plan_blocks
from rspca.engine.progress import Progress
from rspca.io.arrays.chunks import Key, Unsupplied, supplied, supplier
from rspca.io.raster.handles import reading
from rspca.settings.options import Computing
from rspca.sources.derived import Reads
from rspca.sources.grid import Window
from rspca.sources.source import Layout, Source

T = TypeVar("T")
Kernel = Callable[[Reads, Window], Any]


@dataclass(frozen=True)
class Job:
    """Work for one pass over a grid."""

    layout: Layout  # of the source that is read
    kernel: Kernel  # runs in a task, so it must pickle
    take: Callable[[Window, Any], None]  # runs in the calling thread, always in the same order
    finish: Callable[[], None] = lambda: None
    last: bool = False  # it looks at what the other jobs of its task have just read


def _task(kernels: Sequence[Kernel], window: Window) -> list[Any]:
    read = Reads()
    return [kernel(read, window) for kernel in kernels]


def values_of(nodes: Sequence[Any]) -> list[Any]:
    """The results of dask tasks on this machine. A thread first runs those that none has begun."""
    for node in nodes:
        node.run(wait=False)
    return [node.result() for node in nodes]


def _local_task(kernels: list[Kernel], window: Window, keys: list[Key], nodes: list[Any]) -> Any:
    return supplied(keys, _task, values_of(nodes), kernels, window)


@cache
def _blas() -> ThreadpoolController:
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import scipy.linalg.cython_blas  # noqa: F401  # numba calls this BLAS, and NumPy its own
    return ThreadpoolController()


_unpickled = lru_cache(maxsize=2)(pickle.loads)  # so that a worker keeps its files open


def _remote_task(kernels: bytes, cache: int, window: Window, keys: list[Key], values: Any) -> Any:
    with rasterio.Env(GDAL_CACHEMAX=cache):
        return supplied(keys, _task, values, _unpickled(kernels), window)


# Given a block and the keys and futures of its chunks, starts its task; returns what waits for it.
Start = Callable[[Window, list[Key], list[Any]], Callable[[], Any]]


class Engine:
    """Runs passes. At most a few finished blocks wait, so memory does not follow the scene."""

    def __init__(self, settings: Computing, progress: Progress, exits: ExitStack) -> None:
        self.settings, self.progress, self.exits = settings, progress, exits
        self.cost = Cost()
        self.passes = 0
        self.pending: list[Job] = []  # these wait for the next pass over a grid of their size
        self._plans: dict[Any, Plan] = {}

    @property
    def workers(self) -> int:
        return self.settings.workers or default_workers()

    def plan(self, layout: Layout) -> Plan:
        """The same for a scene and all that is computed from it, whose costs it counts."""
        key = layout.grid.window, layout.tile
        if key not in self._plans:
            self._plans[key] = plan_blocks(layout, self.cost, self.settings, self.workers)
        return self._plans[key]

    def reduce(
        self, source: Source, kernel: Callable[..., T], merge: Callable[[T, T], T], label: str
    ) -> T:
        """Make a pass that folds `kernel(source, read, window)` over the blocks with `merge`."""
        total: list[T] = []

        def take(window: Window, part: T) -> None:
            total[:] = [merge(total[0], part) if total else part]

        self._with_pending(Job(source.layout, partial(kernel, source), take), label)
        return total[0]

    def finish(self) -> None:
        """Do the jobs that are still pending."""
        while self.pending:
            self._with_pending(self.pending.pop(), "Writing")

    def _with_pending(self, job: Job, label: str) -> None:
        window = job.layout.grid.window
        riders = [other for other in self.pending if other.layout.grid.window == window]
        self.pending = [other for other in self.pending if other.layout.grid.window != window]
        self.make_pass([*riders, job], label)

    def make_pass(self, jobs: Sequence[Job], label: str, plan: Plan | None = None) -> None:
        """One pass for jobs whose grids have the same size."""
        jobs = sorted(jobs, key=lambda job: (job.last, -job.layout.halo))
        plan = plan or self.plan(jobs[0].layout)
        windows = plan.layout.grid.window.split(plan.rows, plan.columns)
        feed = None
        if tasks := supplier.get():  # the sources may read dask arrays
            needs = [Needs(job.kernel, job.layout.grid) for job in jobs]
            feed = tasks.feed(needs, windows, plan.cost.halo)
            windows = feed.windows
        self.passes += 1
        with (
            rasterio.Env(GDAL_CACHEMAX=plan.cache_bytes),
            self.progress(label, len(windows)) as advance,
            self._starter(plan, [job.kernel for job in jobs]) as (start, queued),
        ):

            def submit(window: Window, *more: Key) -> Callable[[], Any]:
                return start(window, *(feed(window, more) if feed else ([], [])))

            running = deque(submit(window) for window in windows[:queued])
            for number, window in enumerate(windows):
                results = None
                while results is None:
                    try:
                        results = running.popleft()()
                    except Unsupplied as lack:  # it read further than its sources said
                        running.appendleft(submit(window, *lack.args))
                for job, result in zip(jobs, results, strict=True):
                    job.take(window, result)
                if number + queued < len(windows):
                    running.append(submit(windows[number + queued]))
                advance()
            for job in jobs:
                job.finish()

    @contextmanager
    def _starter(self, plan: Plan, kernels: list[Kernel]) -> Iterator[tuple[Start, int]]:
        """Yields what starts a block's task, and how many to keep started."""
        if self.settings.scheduler:
            import cloudpickle

            cluster, pickled = self._cluster, cloudpickle.dumps(kernels)
            seats = cluster.seats()
            turns = cycle(seats or [None])

            def start(window: Window, keys: list[Key], futures: list[Any]) -> Callable[[], Any]:
                task = partial(_remote_task, pickled, plan.cache_bytes, window, keys)
                # A block goes to its chunks, or else to the same worker in every pass, which
                # remembers what it found there.
                future = cluster.submit(task, futures, seat=None if keys else next(turns))
                return partial(cluster.result, future)

            yield start, 3 * (self.settings.workers or len(seats) or 1) + 2
            return
        # A thread's outermost GDAL environment is slow to set up, so each keeps one open.
        pool = ThreadPoolExecutor(plan.workers, "rspca", lambda: reading().__enter__())
        try:
            with _blas().limit(limits=1):  # the workers own the cores
                yield lambda *block: pool.submit(_local_task, kernels, *block).result, plan.queued
        finally:
            pool.shutdown(cancel_futures=True)

    @cached_property
    def _cluster(self) -> Cluster:
        if tasks := supplier.get():
            return tasks.cluster
        return self.exits.enter_context(connected(self.settings.scheduler or ""))
