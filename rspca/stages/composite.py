"""The `composite` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from rspca.engine.cost import Cost
from rspca.errors import RspcaError
from rspca.settings.fields import AnyCase, Basis, Listed, Scaling
from rspca.stages.augment import INHERITED, basis_cost, chosen_basis
from rspca.stages.base import RasterStage

if TYPE_CHECKING:
    from rspca.model import Model
    from rspca.runtime.run import Run
    from rspca.sources.source import Layout

FROM_COMPONENTS = ("pca", "ycrcb")


class Composite(RasterStage):
    """Show the three channels as red, green and blue, with one stretch for the whole scene."""

    name = "composite"
    reuses_model = makes_model = True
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

    def cost(self, layout: Layout, fitted: bool) -> Cost:
        fits = () if fitted else ("Fitting",)
        if not self.as_float:
            return Cost(fits=fits, writes=True, result=4)
        cost = basis_cost(layout, self.basis)
        return cost._replace(fits=fits + cost.fits, writes=True, result=12)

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
            model = fitting.with_rebuild(run, model, chosen_basis(run, self.basis))
        # Other colours are for comparison: later stages go on with the channels as they were.
        current = run.model
        fitting.publish(run, model)
        later = run.stages[next(i for i, stage in enumerate(run.stages) if stage is self) + 1 :]
        if later and current and current.channels not in (None, model.channels):
            fitting.publish(run, current)
        run.product = (linear.channels if self.as_float else linear.picture)(run.source, model)
        run.write(run.product, self.output, self)

    def _colored(self, run: Run) -> Model:
        """The model whose channels are the chosen colours."""
        import numpy as np

        from rspca.kernels.fit.color import YCRCB_TO_RGB, decorrelate
        from rspca.runtime import fitting
        from rspca.sources import linear

        if self.colors in (None, "joint"):
            return fitting.channel_model(run, self.name)
        if self.colors == "groups":
            return run.exhibits["group_model"]
        if self.colors == "decorrelation":
            model = run.exhibits["group_model"]
            weights = decorrelate(fitting.model_covariance(run, model), model.transform.forward)
            return fitting.with_channels(run, model, self.colors, model.transform.names, weights)

        picks = np.array(self.rgb or (1, 2, 3))
        scaling = fitting.default_scaling(run, self.scale)
        moments = fitting.measure_for(run, scaling, exact=bool(self.rgb)).moments
        model = fitting.eigen_model(run, moments, scaling, max(3, *np.abs(picks)))
        weights = model.components.forward[np.abs(picks) - 1] * np.sign(picks)[:, None]
        if self.colors == "ycrcb":
            return fitting.with_channels(run, model, "ycrcb", linear.COLORS, YCRCB_TO_RGB @ weights)
        names = [f"{'-' * int(pick < 0)}PC{abs(pick)}" for pick in picks]
        return fitting.with_channels(run, model, "pca", names, weights)
