"""The `colorspace` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from rspca.engine.cost import Cost, fitting_cost
from rspca.errors import RspcaError
from rspca.settings.fields import AnyCase
from rspca.stages.base import RasterStage

if TYPE_CHECKING:
    from rspca.runtime.run import Run

NEAR_COLOR = 50  # nm


class Colorspace(RasterStage):
    """An RGB image in the YCrCb or its own optimal colour space, or rebuilt from fewer channels."""

    name = "colorspace"
    makes_model = True

    space: Annotated[Literal["optimal", "ycrcb"], AnyCase] = Field(
        "optimal", description="optimal is the uncentred PCA of the image's own colours."
    )
    keep: int | None = Field(
        None, ge=1, le=2, description="Write the image rebuilt from this many channels instead."
    )

    def cost(self, run: Run) -> Cost:
        return self.writing(12, fitting_cost(None)._replace(writes=bool(self.keep), work=12))

    def check(self, run: Run) -> None:
        self._rgb(run)

    def apply(self, run: Run) -> None:
        import numpy as np

        from rspca.kernels.fit import color, pca
        from rspca.runtime import fitting
        from rspca.sources import linear

        rgb = self._rgb(run)
        moments = fitting.measure_with_notes(run).moments.take(rgb)
        spaces = {
            "rgb": np.eye(3),
            "ycrcb": color.RGB_TO_YCRCB,
            "optimal": color.optimal_space(moments),
        }
        matrix, is_ycrcb = spaces[self.space], self.space == "ycrcb"
        energies = np.diag(matrix @ color.second_moments(moments) @ matrix.T)
        back = color.YCRCB_TO_RGB.T if is_ycrcb else matrix
        names = ("Y", "Cr", "Cb") if is_ycrcb else ("C1", "C2", "C3")
        source = run.source.select(rgb)
        model = fitting.new_model(
            run, moments, "none", pca.Components(energies, matrix, back), 3, self.space, names,
            source.layout.bands,
        ).replace(means=(0, 0, 0))  # fmt: skip
        fitting.publish(run, model, bands=rgb)
        shares = {name: color.channel_shares(moments, one).tolist() for name, one in spaces.items()}
        run.results.summary |= {"matrix": matrix.tolist(), "shares": shares}
        raster = linear.transformed(source, model, model.components, "components")
        if self.keep:
            kept = list(range(self.keep))
            raster = linear.inverted(raster.select(kept), model, model.components.take(kept))
            fitting.measure_errors(run, source, raster)
        self.write(run, raster)

    def _rgb(self, run: Run) -> list[int]:
        """The red, green and blue bands: by colour interpretation, wavelength, or else position."""
        from rspca.kernels.fit.groups import COLOR_WAVELENGTHS
        from rspca.sources.linear import COLORS

        bands = run.bands
        colors = [band.color for band in bands]
        if set(COLORS) <= set(colors):
            return [colors.index(name) for name in COLORS]
        known = {index: band.wavelength for index, band in enumerate(bands) if band.wavelength}
        if len(bands) == 3:
            return (
                sorted(known, key=known.__getitem__, reverse=True) if len(known) == 3 else [0, 1, 2]
            )
        nearest = [
            min(
                ((abs(nm - COLOR_WAVELENGTHS[name]), i) for i, nm in known.items()),
                default=(1e9, 0),
            )
            for name in COLORS
        ]
        if max(nearest)[0] > NEAR_COLOR or len({index for _, index in nearest}) < 3:
            raise RspcaError(
                f"{run.name} has {len(bands)} bands in use, and no red, green and blue "
                "among them. Name three with --bands."
            )
        return [index for _, index in nearest]
