"""What stages declare before any pixel is read. The passes and `--dry-run` both follow it."""

from __future__ import annotations

import os
from collections.abc import Hashable
from typing import Literal, NamedTuple


class Pass(NamedTuple):
    """A reading of whole scenes that a stage needs. Stages that declare equal ones share it."""

    label: str
    # The run's scene; each scene that is fitted on; or each layer of each that is corrected.
    over: Literal["scene", "fitted", "corrected"] = "scene"
    key: Hashable = None  # tells apart passes of one label


FITTING = Pass("Fitting", "fitted")
Want = Literal["extremes", "noise"]


class Cost(NamedTuple):
    """What one stage needs, or several together."""

    passes: tuple[Pass, ...] = ()
    wants: frozenset[Want] = frozenset()  # what the fitting pass measures besides the moments
    writes: bool = False  # whether it leaves a job for a later pass over the area of interest
    counts: bool = False  # whether it leaves one only if the scene is read anyway
    basis: str | None = None  # the one that later stages rebuild bands on, unless they name one
    halo: int = 0
    work: int = 0  # bytes per pixel held while a block is computed
    result: int = 0  # bytes per pixel handed back to be written
    fixed: int = 0  # bytes whatever the block size: libraries, samples, caches

    def plus(self, later: Cost) -> Cost:
        return Cost(
            tuple(dict.fromkeys(self.passes + later.passes)),
            self.wants | later.wants,
            self.writes or later.writes,
            self.counts or later.counts,
            later.basis or self.basis,
            max(self.halo, later.halo),
            self.work + later.work,
            self.result + later.result,
            max(self.fixed, later.fixed),
        )

    @property
    def reads(self) -> int:
        """How often the scene is read, if every raster that the stages make is used."""
        return len(self.passes) + bool(self.writes or self.result)


def fitting_cost(scale: str | None, **wants: bool) -> Cost:
    """The fitting pass, with what a scaling needs of it and the other `Want`s that are true."""
    wanted = frozenset(key for key, on in {"extremes": scale == "range", **wants}.items() if on)
    return Cost((FITTING,), wanted)  # type: ignore[arg-type]


def rebuilding_pass(basis: str, channels: Hashable = None) -> Pass:
    """What fits the coefficients of a basis, on the run's channels unless others are named."""
    return FITTING if basis == "linear" else Pass("Augmenting", "fitted", (channels, basis))


def cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


def default_workers() -> int:
    """One a core, up to the number that a single writer can keep up with."""
    return min(cores(), 8)


def machine_memory() -> int:
    """In bytes; 0 where the system does not say."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 0
