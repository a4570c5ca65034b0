"""The `composite` stage."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from rspca.engine.cost import Cost, fitting_cost
from rspca.errors import RspcaError
from rspca.settings.fields import AnyCase, Basis, Listed, Scaling
from rspca.stages.base import RasterStage
from rspca.stages.rebuilding import INHERITED, Rebuilding

if TYPE_CHECKING:
    from rspca.model import Model
    from rspca.runtime.run import Run

FROM_COMPONENTS = ("pca", "ycrcb")


class Composite(Rebuilding, RasterStage):
    """Show the three channels as red, green and blue, with one stretch for the whole scene."""

    name = "composite"
    fitting = ("colors", "rgb", "stretch", "scale")

    colors: Annotated[
        Literal["joint", "groups", "ycrcb", "pca", "decorrelation"] | None, AnyCase
    ] = Field(
        None,
        description="joint (the default): the refined channels; groups: before refinement; pca: "
        "components as red, green, blue; ycrcb: as brightness and two colour differences; "
        "decorrelation: a decorrelation stretch of the groups.",
    )
    rgb: Annotated[tuple[int, int, int] | None, Listed] = Field(
        None, description="With colors pca, the components to show; 4,-5,3 negates the fifth."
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
        if self.rgb and self.colors != "pca":
            raise ValueError("rgb applies only with colors pca")
        if self.rgb and 0 in self.rgb:
            raise ValueError("rgb counts components from 1")
        if self.scale and self.colors not in FROM_COMPONENTS:
            raise ValueError("scale belongs to group_pca, unless colors is pca or ycrcb")
        if self.stretch and not 0 <= self.stretch[0] < self.stretch[1] <= 100:
            raise ValueError("stretch must be two rising percentiles, such as 2,98")
        if self.basis and not self.as_float:
            raise ValueError("basis applies only with float")
        return self

    def needs(self) -> tuple[str, ...]:
        if self.colors in FROM_COMPONENTS:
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
        return None if self.colors in (None, "joint") else (self.colors, self.rgb, self.scale)

    def check(self, run: Run) -> None:
        from rspca.runtime import fitting

        if run.given:
            fitting.channel_model(run, self.name)
            return
        fitting.require_bands(run, 3, "A composite", " Use rspca pca instead.")
        fitting.require_bands(run, max(map(abs, self.rgb or (3,))), "That choice of components")

    def apply(self, run: Run) -> None:
        from rspca.runtime import fitting
        from rspca.sources import linear

        model = self._colored(run)
        if self.stretch:
            model = fitting.with_stretch(run, model, self.stretch)
        if not model.stretch:
            raise RspcaError("The model has no stretch. Fit it again with rspca composite.")
        if self.as_float:
            model = fitting.with_rebuild(run, model, self.chosen_basis(run), self._other_colors)
        (fitting.publish if self._other_colors else fitting.go_on_with)(run, model)
        self.write(run, (linear.channels if self.as_float else linear.picture)(run.source, model))

    def _colored(self, run: Run) -> Model:
        """The model whose channels are the chosen colours."""
        import numpy as np

        from rspca.kernels.fit.color import YCRCB_TO_RGB, decorrelate
        from rspca.runtime import fitting
        from rspca.sources import linear

        if self.colors in (None, "joint"):
            return fitting.channel_model(run, self.name)
        if self.colors not in FROM_COMPONENTS:
            model = run.results.groups
            assert model
            if self.colors == "groups":
                return model
            weights = decorrelate(fitting.model_covariance(run, model), model.transform.forward)
            return fitting.with_channels(run, model, self.colors, model.transform.names, weights)

        picks = np.array(self.rgb or (1, 2, 3))
        scaling = fitting.default_scaling(run, self.scale)
        moments = fitting.measure_with_notes(run).moments
        model = fitting.eigen_model(run, moments, scaling, max(3, *np.abs(picks)))
        weights = model.components.forward[np.abs(picks) - 1] * np.sign(picks)[:, None]
        if self.colors == "ycrcb":
            return fitting.with_channels(run, model, "ycrcb", linear.COLORS, YCRCB_TO_RGB @ weights)
        names = [f"{'-' * int(pick < 0)}PC{abs(pick)}" for pick in picks]
        return fitting.with_channels(run, model, "pca", names, weights)
