"""What `rspca.write` runs. Pipelines have no need of it: their stages write their own outputs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rspca.engine.cost import Cost
from rspca.stages.base import RasterStage

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.source import Layout


class Write(RasterStage):
    """Write the scene as it is."""

    name = "write"

    def cost(self, layout: Layout, fitted: bool) -> Cost:
        return Cost(writes=True, result=len(layout.bands) * layout.dtype.itemsize)

    def apply(self, run: Run) -> None:
        run.write(run.source, self.output, self, copy=True)
