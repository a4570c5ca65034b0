"""The `augment` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from rspca.engine.cost import Cost
from rspca.settings.fields import Basis
from rspca.stages.rebuilding import BASIS, Rebuilding

if TYPE_CHECKING:
    from rspca.runtime.run import Run


class Augment(Rebuilding):
    """Fit the coefficients that rebuild every band from the three channels."""

    name, place = "augment", 4

    basis: Basis = Field("laplacian", description=BASIS)

    def cost(self, run: Run) -> Cost:
        return self.basis_cost(run)._replace(basis=self.basis)

    def apply(self, run: Run) -> None:
        from rspca.runtime import fitting

        model = fitting.channel_model(run, self.name)
        fitting.go_on_with(run, fitting.with_rebuild(run, model, self.basis))
