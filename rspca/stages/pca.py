"""The `pca` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from rspca.engine.cost import Cost, fitting_cost
from rspca.errors import RspcaError
from rspca.settings.fields import Amount, AnyCase, CsvOutput, Scaling
from rspca.stages.base import RasterStage

if TYPE_CHECKING:
    from rspca.model import Model
    from rspca.runtime.run import Run

REGRESSION_ABOVE = 30  # bands


class Pca(RasterStage):
    """Principal component scores as float32, NaN where any band is missing."""

    name = "pca"
    reuses_model = makes_model = True
    fitting = ("method", "noise", "scale", "whiten")

    components: Amount = Field(
        "all", description='How many: a count, a share of variance such as 99%, "pareto" or "all".'
    )
    method: Annotated[Literal["eigen", "iterative", "mnf"], AnyCase] = Field(
        "eigen",
        description="iterative finds the same components by power iteration; mnf orders "
        "them by signal-to-noise ratio.",
    )
    noise: Annotated[Literal["differences", "regression"] | None, AnyCase] = Field(
        None,
        description="With mnf, how noise is estimated. By default by differences of neighbours "
        "or, above 30 bands, by regression on the other bands.",
    )
    scale: Scaling = Field(
        None,
        description="What bands are divided by. By default nothing, or std where units differ.",
    )
    whiten: bool = Field(False, description="Scale the scores to unit variance.")
    loadings: CsvOutput = Field(None, description="Write the loadings as CSV.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.noise and self.method != "mnf":
            raise ValueError("noise applies only with method mnf")
        return self

    def _by_differences(self, bands: int) -> bool:
        noise = self.noise or ("regression" if bands > REGRESSION_ABOVE else "differences")
        return self.method == "mnf" and noise == "differences"

    def cost(self, run: Run) -> Cost:
        bands = len(run.bands)
        count = min(self.components, bands) if isinstance(self.components, int) else bands
        if run.given:
            return self.writing(4 * count)
        noise = self._by_differences(bands)
        cost = fitting_cost(self.scale, noise=noise)
        return self.writing(4 * count, cost._replace(halo=1, work=6 * bands) if noise else cost)

    def check(self, run: Run) -> None:
        from rspca.runtime.fitting import require_bands

        if not isinstance(self.components, int):
            return
        if not run.given:
            require_bands(run, self.components, f"Keeping {self.components} components")
        elif self.components > (held := len(run.given.components.names)):
            raise RspcaError(f"The model holds {held} components. Ask for at most that many.")

    def apply(self, run: Run) -> None:
        import numpy as np

        from rspca.io.vector.csvfile import write_csv
        from rspca.runtime import fitting
        from rspca.sources import linear

        if model := run.given:
            held = len(model.components.names)
            count = min(fitting.kept_count(run, np.array(model.eigenvalues), self.components), held)
            model = model.replace(components=model.components.take(list(range(count))))
        else:
            model = self._fit(run)
        components = model.components
        fitting.publish(run, model, components)
        if self.loadings:
            rows = zip(model.bands, components.unit_loadings.T.tolist(), strict=True)
            write_csv(
                run.outputs.path(self.loadings),
                ["band", "wavelength", *components.names],
                ([band.name, band.wavelength, *values] for band, values in rows),
            )
        self.write(run, linear.transformed(run.source, model, components, "components"))

    def _fit(self, run: Run) -> Model:
        import numpy as np

        from rspca.kernels.denoise.noise_level import signal_to_noise
        from rspca.kernels.fit import pca
        from rspca.runtime import fitting

        scaling = fitting.default_scaling(run, self.scale)
        by_differences = self._by_differences(len(run.bands))
        statistics = fitting.measure_with_notes(run)
        scales = pca.divisors(statistics.moments, scaling)
        covariance, rounds = fitting.scaled(statistics.moments.covariance, scales), None
        if self.method != "mnf":
            found = pca.eigen(covariance)
        else:
            if not by_differences:
                noise = pca.regression_noise(covariance)
            elif statistics.noise.count > 1:
                noise = fitting.scaled(statistics.noise.covariance, scales) / 2
            else:
                raise RspcaError("Too few valid pixels are neighbours. Use --noise regression.")
            found, sigma = pca.mnf(covariance, noise), np.sqrt(np.diag(noise))
            if not run.results.restored:  # whose figures describe the input
                snr = signal_to_noise(np.diag(covariance), sigma)
                run.results.record_noise(run.bands, sigma * scales, snr)
        count = fitting.kept_count(run, found.eigenvalues, self.components)
        spread = np.sqrt(found.eigenvalues[0])
        if spread and not 1e-35 < spread < 1e37:
            raise RspcaError(
                f"The scores would spread over {spread:.0e}, which float32 cannot hold. If such "
                "values mark missing data, pass --nodata; otherwise pass --scale std."
            )
        if self.method == "mnf":
            strong = np.count_nonzero(found.eigenvalues > pca.MNF_CUT_OFF)
            run.results.note(
                f"Components with more signal than noise "
                f"(eigenvalue above {pca.MNF_CUT_OFF}): {strong}."
            )
        if self.method == "iterative":
            leading, rounds = pca.iterative(covariance, count)
            eigenvalues = np.append(leading.eigenvalues, found.eigenvalues[count:])
            found = leading._replace(eigenvalues=eigenvalues)

        found = pca.whitened(found) if self.whiten else found
        model = fitting.new_model(run, statistics.moments, scaling, found, count, self.method)
        model = model.replace(iterations=rounds, whitened=self.whiten)
        run.results.record(model.bands, rmse=model.removed(list(range(count))))
        return model
