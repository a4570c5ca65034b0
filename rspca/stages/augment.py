"""The `augment` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.settings.fields import Basis
from rspca.stages.base import Stage

if TYPE_CHECKING:
    from rspca.runtime.run import Run
    from rspca.sources.source import Layout

BASIS = (
    "The terms that bands are rebuilt from: the channels, with their Laplacians, squares or both."
)
INHERITED = f"{BASIS} By default those of augment or of the model, else laplacian."


def basis_cost(layout: Layout, basis: str | None) -> Cost:
    """Of fitting coefficients on a basis."""
    if basis == "linear":
        return Cost(fits=("Fitting",))
    return Cost(fits=("Augmenting",), halo=1, work=4 * len(layout.bands) + 64)


def chosen_basis(run: Run, basis: str | None) -> str:
    return basis or (run.model.rebuild.basis if run.model and run.model.rebuild else "laplacian")


class Augment(Stage):
    """Fit the coefficients that rebuild every band from the three channels."""

    name, place = "augment", 4
    reuses_model = makes_model = True

    basis: Basis = Field("laplacian", description=BASIS)

    def needs(self) -> tuple[str, ...]:
        return ("group_pca",)

    def cost(self, layout: Layout, fitted: bool) -> Cost:
        return basis_cost(layout, self.basis)

    def apply(self, run: Run) -> None:
        from rspca.runtime import fitting

        model = fitting.channel_model(run, self.name)
        fitting.publish(run, fitting.with_rebuild(run, model, self.basis))
