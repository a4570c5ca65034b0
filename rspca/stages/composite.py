"""The `composite` stage."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from rspca.engine.cost import Cost, fitting_cost
from rspca.errors import RspcaError
from rspca.settings.fields import (
    RASTER,
    AnyCase,
    Basis,
    Listed,
    Role,
    Scaling,
    Words,
    as_list,
    ending_in,
    lowered,
)
from rspca.stages.base import RasterStage
from rspca.stages.rebuilding import INHERITED, Rebuilding

if TYPE_CHECKING:
    from rspca.model import Model
    from rspca.runtime.run import Run

FROM_COMPONENTS = ("pca", "ycrcb")
UNGROUPED = (*FROM_COMPONENTS, "bands")
TRUE_COLOR = ("red", "green", "blue")
PICTURE = (*RASTER, ".png")


def colors_meant(colors: Any, rgb: Any) -> Any:
    """The choice of colours, from settings as they were typed: band names in `rgb` imply bands."""
    named = isinstance(words := as_list(rgb), list | tuple) and not _are_numbers(words)
    return lowered(colors) or ("bands" if named else "joint")


def _are_numbers(words: Any) -> bool:
    return all(re.fullmatch(r"[-+]?\d{1,9}", str(word)) for word in words)


class Composite(Rebuilding, RasterStage):
    """Show the three channels as red, green and blue, with one stretch for the whole scene."""

    name = "composite"
    fitting = ("colors", "rgb", "stretch", "scale")

    output: Annotated[str | None, ending_in(*PICTURE), Role("output", PICTURE)] = Field(
        None, description="The GeoTIFF to write, or a PNG, which gets a world file."
    )
    colors: Annotated[
        Literal["joint", "groups", "ycrcb", "pca", "decorrelation", "bands"] | None, AnyCase
    ] = Field(
        None,
        description="joint (the default): the refined channels; groups: before refinement; pca: "
        "components as red, green, blue; ycrcb: as brightness and two colour differences; "
        "decorrelation: a decorrelation stretch of the groups; bands: three plain bands.",
    )
    rgb: Annotated[tuple[str, str, str] | None, Words] = Field(
        None,
        description="The bands to show, such as B4,B3,B2. With colors pca, the components; "
        "4,-5,3 negates the fifth.",
    )
    scale: Scaling = Field(None, description="With colors pca or ycrcb, what bands are divided by.")
    stretch: Annotated[tuple[float, float] | None, Listed] = Field(
        None, description="The percentiles shown as 0 and 255. By default 2,98."
    )
    as_float: bool = Field(
        False, alias="float", description="Write the channels unstretched as float32, for invert."
    )
    basis: Basis | None = Field(
        None, description=f"With float: {INHERITED[0].lower()}{INHERITED[1:]}"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.rgb and self._colors not in ("pca", "bands"):
            raise ValueError(
                "rgb applies only with colors pca, to components, or with colors bands"
            )
        if self._colors == "pca" and not (_are_numbers(self.rgb or ()) and all(self._picks)):
            raise ValueError("with colors pca, rgb counts components from 1")
        is_png = (self.output or "").lower().endswith(".png")
        if is_png and (self.as_float or self.cog or self.compress):
            raise ValueError("float, cog and compress need an output that ends in .tif")
        if self.scale and self.colors not in FROM_COMPONENTS:
            raise ValueError("scale belongs to group_pca, unless colors is pca or ycrcb")
        if self.stretch and not 0 <= self.stretch[0] < self.stretch[1] <= 100:
            raise ValueError("stretch must be two rising percentiles, such as 2,98")
        if self.basis and not self.as_float:
            raise ValueError("basis applies only with float")
        return self

    @property
    def _colors(self) -> str:
        return colors_meant(self.colors, self.rgb)

    @property
    def _picks(self) -> list[int]:
        """The components to show, from 1; negative for those to negate."""
        return [int(word) for word in self.rgb or (1, 2, 3)]

    def needs(self) -> tuple[str, ...]:
        if self._colors in UNGROUPED:
            return ()
        return ("group_pca", "refine") if self.colors == "joint" else ("group_pca",)

    def cost(self, run: Run) -> Cost:
        cost = Cost() if run.given else fitting_cost(self.scale)
        if not self.as_float:
            return self.writing(4, cost)
        return self.writing(12, cost.plus(self.basis_cost(run, self._other_colors)))

    @property
    def _other_colors(self) -> Hashable:
        """What sets its channels apart from those that the run goes on with, if anything."""
        return None if self._colors == "joint" else (self._colors, self.rgb, self.scale)

    def check(self, run: Run) -> None:
        from rspca.runtime import fitting

        if run.given:
            fitting.channel_model(run, self.name)
        elif self._colors == "bands":
            self._bands(run)
        else:
            fitting.require_bands(run, 3, "A composite", " Use rspca pca instead.")
            fitting.require_bands(run, max(map(abs, self._picks)), "That choice of components")

    def _bands(self, run: Run) -> list[int]:
        """The three bands to show, as indices into those in use."""
        from rspca.io.opening.selection import find_bands

        scene, found = run.scenes.original, []
        for word in self.rgb or TRUE_COLOR:
            names = [scene.source.layout.bands[band].name for band in find_bands(scene, [word])]
            shown = [index for index, band in enumerate(run.bands) if band.name in names]
            if len(shown) != 1:
                raise RspcaError(f'In rgb, "{word}" is {len(shown)} bands. Name one.')
            found += shown
        return found

    def apply(self, run: Run) -> None:
        from rspca.runtime import fitting
        from rspca.runtime.clipping import watch_clipping
        from rspca.sources import linear

        model = self._colored(run)
        if self.stretch:
            model = fitting.with_stretch(run, model, self.stretch)
        if not model.stretch:
            raise RspcaError("The model has no stretch. Fit it again with rspca composite.")
        if self.as_float:
            model = fitting.with_rebuild(run, model, self.chosen_basis(run), self._other_colors)
        (fitting.publish if self._other_colors else fitting.go_on_with)(run, model)
        raster = (linear.channels if self.as_float else linear.picture)(run.source, model)
        self.write(run, raster)
        if self.output and not self.as_float:
            watch_clipping(run, raster)

    def _colored(self, run: Run) -> Model:
        """The model whose channels are the chosen colours."""
        import numpy as np

        from rspca.kernels.fit.color import YCRCB_TO_RGB, decorrelate
        from rspca.runtime import fitting
        from rspca.runtime.statistics import measure
        from rspca.sources import linear

        if self._colors == "joint":
            return fitting.channel_model(run, self.name)
        if self._colors == "bands":
            model = fitting.eigen_model(run, measure(run).moments, "none")
            weights = np.eye(len(run.bands))[self._bands(run)]
            return fitting.with_channels(run, model, "bands", linear.COLORS, weights)
        if self.colors not in FROM_COMPONENTS:
            assert run.results.groups
            model = run.results.groups
            if self.colors == "groups":
                return model
            weights = decorrelate(fitting.model_covariance(run, model), model.transform.forward)
            return fitting.with_channels(run, model, self._colors, model.transform.names, weights)

        picks = np.array(self._picks)
        scaling = fitting.default_scaling(run, self.scale)
        moments = fitting.measure_with_notes(run).moments
        model = fitting.eigen_model(run, moments, scaling, max(3, *np.abs(picks)))
        weights = model.components.forward[np.abs(picks) - 1] * np.sign(picks)[:, None]
        if self.colors == "ycrcb":
            return fitting.with_channels(run, model, "ycrcb", linear.COLORS, YCRCB_TO_RGB @ weights)
        names = [f"{'-' * int(pick < 0)}PC{abs(pick)}" for pick in picks]
        return fitting.with_channels(run, model, "pca", names, weights)
