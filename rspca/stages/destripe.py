"""The `destripe` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rspca.stages.restoring import Restoring

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.stripes import Restored


class Destripe(Restoring):
    """Even out the offsets and gains of columns or rows, and fill dead ones."""

    name = "destripe"

    def source_type(self) -> type[Restored]:
        from rspca.sources.stripes import Destriped

        return Destriped

    def apply(self, run: Run) -> None:
        super().apply(run)
        if not any(layer.detectors.harm for layer in self.layers(run)):
            run.results.note(
                f"No stripes run along {self.along or 'columns or rows'}, so destripe changed "
                "nothing. It cannot find slanted ones, as in a scene resampled to a map."
            )
