"""The base class of the stages that rebuild bands from three channels."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from pydantic import Field

from rspca.engine.cost import Cost, rebuilding_pass
from rspca.settings.fields import Basis
from rspca.stages.base import Stage

if TYPE_CHECKING:
    from rspca.runtime.run import Run

BASIS = (
    "The terms that bands are rebuilt from: the channels, with their Laplacians, squares or both."
)
INHERITED = f"{BASIS} By default those of augment or of the model, else laplacian."


class Rebuilding(Stage):
    reuses_model = makes_model = True

    basis: Basis | None = Field(None, description=INHERITED)

    def needs(self) -> tuple[str, ...]:
        return ("group_pca",)

    def chosen_basis(self, run: Run) -> str:
        return self.basis or run.engine.cost.basis or "laplacian"

    def basis_cost(self, run: Run, channels: Hashable = None) -> Cost:
        """Of fitting the coefficients, unless the given model has them, and of applying them."""
        basis = self.chosen_basis(run)
        known = run.given and run.given.rebuild and run.given.rebuild.basis == basis
        cost = Cost(() if known else (rebuilding_pass(basis, channels),))
        return cost if basis == "linear" else cost._replace(halo=1, work=4 * len(run.bands) + 64)
