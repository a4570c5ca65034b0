"""What `rspca.write` runs. Pipelines have no need of it: their stages write their own outputs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rspca.stages.base import Correction

if TYPE_CHECKING:
    from rspca.runtime.run import Run


class Write(Correction):
    """Write the scene as it is."""

    name = "write"

    def apply(self, run: Run) -> None:
        scene = run.scenes.original
        run.outputs.copy(scene, scene.source, self.output, cog=self.cog, compress=self.compress)
