"""Map kernels over blocks, on threads or on a dask cluster, and take the results in order."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import cycle
from typing import Any, TypeVar

import rasterio
from threadpoolctl import ThreadpoolController

from rspca.engine.cost import Cost
from rspca.engine.planner import Plan, default_workers, plan_blocks
from rspca.errors import RspcaError
from rspca.io.locations import redact
from rspca.settings.options import Computing
from rspca.sources.derived import Reads
from rspca.sources.grid import Window
from rspca.sources.source import Block, Layout, Source

T = TypeVar("T")
# Given a pass's name and its number of blocks, yields what to call after each block.
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]


def no_progress(label: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


Kernel = Callable[[Reads, Window], Any]


@dataclass(frozen=True)
class Job:
    """Work for one pass over a grid."""

    layout: Layout  # of the source that is read
    kernel: Kernel  # runs in a task, so it must pickle
    take: Callable[[Window, Any], None]  # runs in the calling thread, in block order
    finish: Callable[[], None] = lambda: None
    last: bool = False  # it looks at what the other jobs of its task have just read


def whole_block(source: Source, read: Reads, window: Window) -> Block:
    return read(source, window)


def _task(kernels: Sequence[Kernel], window: Window) -> list[Any]:
    read = Reads()
    return [kernel(read, window) for kernel in kernels]


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg.cython_blas  # noqa: F401  # numba calls this BLAS, and NumPy its own

    return ThreadpoolController()


_unpickled = lru_cache(maxsize=2)(pickle.loads)  # so that a worker keeps its files open


def _remote_task(kernels: bytes, cache_bytes: int, window: Window) -> list[Any]:
    with rasterio.Env(GDAL_CACHEMAX=cache_bytes):
        return _task(_unpickled(kernels), window)


class Engine:
    """Runs passes. At most a few finished blocks wait, so memory does not follow the scene."""

    def __init__(self, settings: Computing, progress: Progress, exits: ExitStack) -> None:
        self.settings, self.progress, self.exits = settings, progress, exits
        self.cost = Cost()
        self.passes = 0
        self.pending: list[Job] = []  # these wait for the next pass over a grid of their size
        self._plans: dict[Any, Plan] = {}
        self._client: Any = None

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
        self.passes += 1
        with (
            rasterio.Env(GDAL_CACHEMAX=plan.cache_bytes),
            self.progress(label, len(windows)) as advance,
            self._submitter(plan, [job.kernel for job in jobs]) as (submit, queued),
        ):
            running = deque(submit(window) for window in windows[:queued])
            for number, window in enumerate(windows):
                for job, result in zip(jobs, running.popleft().result(), strict=True):
                    job.take(window, result)
                if number + queued < len(windows):
                    running.append(submit(windows[number + queued]))
                advance()
            for job in jobs:
                job.finish()

    @contextmanager
    def _submitter(
        self, plan: Plan, kernels: list[Kernel]
    ) -> Iterator[tuple[Callable[[Window], Any], int]]:
        """Yields what starts a block's task, and how many to keep started."""
        if self.settings.scheduler:
            import cloudpickle

            client = self._connect(self.settings.scheduler)
            task = (_remote_task, cloudpickle.dumps(kernels), plan.cache_bytes)
            seats = [worker for worker, n in sorted(client.nthreads().items()) for _ in range(n)]
            # Results skip the scheduler where the workers are known to be within reach.
            client.direct_to_workers = all("//127.0.0.1:" in worker for worker in seats)
            # A block goes to the same worker in every pass, which remembers what it found there.
            turns = cycle(seats or [None])

            def submit(window: Window) -> Any:
                seat = next(turns)
                where = {"workers": seat, "allow_other_workers": True} if seat else {}
                return client.submit(*task, window, pure=False, **where)

            yield submit, 3 * (self.settings.workers or len(seats) or 1) + 2
            return
        # A thread's outermost GDAL environment is slow to set up, so each keeps one open.
        pool = ThreadPoolExecutor(plan.workers, "rspca", lambda: rasterio.Env().__enter__())
        try:
            with _blas().limit(limits=1):  # the workers own the cores
                yield lambda window: pool.submit(_task, kernels, window), plan.queued
        finally:
            pool.shutdown(cancel_futures=True)

    def _connect(self, address: str) -> Any:
        if self._client is None:
            try:
                from distributed import Client
            except ImportError:
                raise RspcaError(
                    "A scheduler needs dask.distributed: pip install distributed"
                ) from None
            try:
                client = Client(address, set_as_default=False, timeout=10)
            except (OSError, ValueError) as error:
                problem = (
                    f"Cannot reach the scheduler {address}: {error}. Check that it is running."
                )
                raise RspcaError(redact(problem)) from None
            self._client = self.exits.enter_context(client)
        return self._client
