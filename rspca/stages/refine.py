"""The `refine` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from rspca.stages.base import Stage

if TYPE_CHECKING:
    from rspca.runtime.run import Run


class Refine(Stage):
    """Refine the three channels together, until they hold as much of the scene as any three can,
    and mix them so that hues keep their meaning."""

    name, place = "refine", 3
    reuses_model = makes_model = True
    fitting = ("tolerance", "max_iterations")

    tolerance: float = Field(
        1e-7, gt=0, lt=1, description="Stop when no channel moves by this share of its spread."
    )
    max_iterations: int = Field(1000, ge=1, le=100_000, description="The iteration limit.")

    def needs(self) -> tuple[str, ...]:
        return ("group_pca",)

    def apply(self, run: Run) -> None:
        from rspca.kernels.fit.orient import orient
        from rspca.kernels.fit.refine import refine
        from rspca.runtime import fitting
        from rspca.runtime.statistics import measure

        if run.given:
            return
        model = fitting.channel_model(run, self.name)
        start, covariance = model.transform, fitting.model_covariance(run, model)
        result = refine(covariance, start.forward, self.tolerance, self.max_iterations)
        if not result.settled:
            run.results.note(
                f"The channels had not settled after {result.iterations} iterations, so they "
                "were projected onto the three leading components."
            )
        run.results.convergence = result.errors
        sample = (measure(run).sample.T / model.scales).T
        weights = orient(result.weights, start.forward, covariance, run.results.wavelengths, sample)
        model = fitting.with_channels(run, model, "joint", start.names, weights)
        fitting.go_on_with(run, model.replace(iterations=result.iterations))
