"""Steps of building a model that several stages take."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Literal

import numpy as np

from rspca.engine.cost import rebuilding_pass
from rspca.engine.passes import Job
from rspca.errors import RspcaError, listed
from rspca.kernels import Array
from rspca.kernels.fit import basis, pca
from rspca.kernels.fit.groups import COLOR_OF
from rspca.kernels.fit.misfit import error_sums
from rspca.kernels.fit.moments import Moments, block_moments, merge_moments
from rspca.kernels.fit.project import PERCENTS, stretch_limits
from rspca.kernels.fit.refine import least_squares_loadings, unexplained
from rspca.model import Model, ModelBand, Rebuild, Transform
from rspca.runtime.legend import legend
from rspca.runtime.results import Fit
from rspca.runtime.run import Run
from rspca.runtime.statistics import Statistics, measure
from rspca.sources import linear
from rspca.sources.derived import Reads
from rspca.sources.grid import Window
from rspca.sources.source import Band, Source

Scaling = Literal["none", "std", "range"]
KEPT_TAGS = ("time",)  # band tags that rebuilt bands get back


def require_bands(run: Run, least: int, what: str, advice: str = "") -> None:
    count = len(run.bands)
    if count < least:
        raise RspcaError(
            f"{what} needs at least {least} bands, and {run.name} has {count} in use.{advice}"
        )


def default_scaling(run: Run, chosen: Scaling | None) -> Scaling:
    """What the user chose; else `std` for bands in different units, which cannot be compared."""
    units = {band.unit.casefold() for band in run.bands if band.unit}
    if chosen is None and len(units) > 1:
        run.results.note(
            f"Bands are in different units ({listed(sorted(units))}), so they are scaled by std."
        )
        return "std"
    return chosen or "none"


def measure_with_notes(run: Run) -> Statistics:
    """The fitting pass, with a note on bands that add nothing."""
    statistics = measure(run)
    moments, bands = statistics.moments, run.bands
    if constant := [band.name for band, flat in zip(bands, moments.constant, strict=True) if flat]:
        run.results.note(f"Constant bands add nothing to the fit: {listed(constant)}.")
    varying = len(bands) - len(constant)
    if (rank := pca.rank(moments.covariance)) < varying:
        run.results.note(
            f"The {varying} varying bands have rank {rank}: some are duplicates or "
            "combinations of others, or there are too few pixels."
        )
    return statistics


def scaled(covariance: Array, scales: Sequence[float] | Array) -> Array:
    return covariance / np.outer(scales, scales)


def new_model(
    run: Run,
    moments: Moments,
    scaling: Scaling,
    components: pca.Components,
    count: int,
    method: str = "eigen",
    names: Sequence[str] = (),
    bands: Sequence[Band] = (),
) -> Model:
    """A model of the first `count` components, of the scene's bands unless others are given."""
    prefix = "MNF" if method == "mnf" else "PC"
    weights, loadings = components.weights[:count], components.loadings[:count]
    names = list(names) or [f"{prefix}{number}" for number in range(1, len(weights) + 1)]
    catalog = run.scenes.original.catalog
    by_position = not any(band.described or band.wavelength for band in run.bands)
    return Model(
        bands=tuple(
            ModelBand(
                name=band.name,
                wavelength=band.wavelength,
                fwhm=band.fwhm,
                unit=band.unit,
                tags={key: band.tags[key] for key in KEPT_TAGS if key in band.tags},
            )
            for band in bands or run.source.layout.bands
        ),
        level=run.scenes.corrected.level,
        scene_bands=len(catalog) if by_position and len(catalog) > len(run.bands) else None,
        pixels_used=moments.count,
        means=moments.mean.tolist(),
        variances=np.diag(moments.covariance).tolist(),
        scaling=scaling,
        scales=pca.divisors(moments, scaling).tolist(),
        eigenvalues=components.eigenvalues.tolist(),
        components=Transform.of(method, names, weights, loadings),
    )


def eigen_model(run: Run, moments: Moments, scaling: Scaling, count: int = 3) -> Model:
    covariance = scaled(moments.covariance, pca.divisors(moments, scaling))
    return new_model(run, moments, scaling, pca.eigen(covariance), count)


def model_covariance(run: Run, model: Model) -> Array:
    """The covariance of the bands as the model scales them."""
    return scaled(measure(run).moments.covariance, model.scales)


def with_channels(
    run: Run, model: Model, method: str, names: Sequence[str], weights: Array
) -> Model:
    """The model with these channels, their loadings, and the usual stretch."""
    covariance = model_covariance(run, model)
    loadings = least_squares_loadings(covariance, weights)
    if pca.rank(weights @ covariance @ weights.T) < 3:
        run.results.note(
            "The data has fewer than three dimensions, so the picture has fewer colours."
        )
    channels = Transform.of(method, list(names), weights, loadings)
    return with_stretch(run, model.replace(channels=channels, rebuild=None, iterations=None))


def with_stretch(run: Run, model: Model, percents: tuple[float, float] = PERCENTS) -> Model:
    """The model with one stretch for the whole scene, from the fixed sample."""
    assert model.channels
    sample = measure(run).sample
    weights = model.channels.forward / model.scales
    channels = weights @ sample - (weights @ model.means)[:, None]
    return model.replace(stretch=stretch_limits(channels, percents).tolist())


def with_rebuild(run: Run, model: Model, name: str, channels: Hashable = None) -> Model:
    """The model with coefficients that rebuild the bands on a basis.

    The stage must have declared `rebuilding_pass(name, channels)`.
    """
    assert model.channels and model.stretch
    if run.given and run.given.rebuild and run.given.rebuild.basis == name:
        return model.replace(rebuild=run.given.rebuild)
    if run.given:
        run.results.note(f"The model has no {name} coefficients, so they are fitted on this scene.")
    measured = {} if name == "linear" else run.scenes.pool.measured
    if (key := rebuilding_pass(name, channels)) not in measured:
        units = np.ptp(model.stretch, axis=1)
        fit = basis.regress(_term_moments(run, model, name, units), len(model.bands))
        measured[key] = Rebuild(
            basis=name,
            units=units.tolist(),
            intercepts=fit.intercepts.tolist(),
            coefficients=fit.coefficients.tolist(),
            rmse=fit.rmse.tolist(),
        )
    return model.replace(rebuild=measured[key])


def _term_moments(run: Run, model: Model, name: str, units: Array) -> Moments:
    """Joint moments of the bands and the basis's terms."""
    assert model.channels
    if name == "linear":  # algebra on the bands' own moments
        moments = measure(run).moments
        weights = model.channels.forward / model.scales / units[:, None]
        both = np.vstack([np.eye(len(model.bands)), weights])
        mean = np.append(moments.mean, weights @ (moments.mean - model.means))
        return Moments(moments.count, mean, both @ moments.m2 @ both.T)
    total = Moments.empty(0)
    for source in run.scenes.fitted:
        kernel = partial(block_term_moments, linear.channels(source, model), name, units)
        total = merge_moments(total, run.engine.reduce(source, kernel, merge_moments, "Augmenting"))
    if total.count < 2:
        raise RspcaError(f"{run.name} has no valid pixels to fit the {name} basis on.")
    return total


def block_term_moments(
    channels: Source, name: str, units: Array, source: Source, read: Reads, window: Window
) -> Moments:
    terms, centre = linear.read_terms(read, channels, window, name, units)
    block, extra = read(source, window), np.zeros(len(terms))
    moments = block_moments(basis.with_terms(block.values, terms), centre.fitted)
    layout = source.layout
    return moments.rescaled(np.append(layout.scales, extra + 1), np.append(layout.offsets, extra))


def channel_model(run: Run, stage: str) -> Model:
    """The model whose three channels the run goes on with."""
    model = run.results.channels or run.given
    if model is None or model.channels is None:
        raise RspcaError(
            f"{stage} needs a model with three channels, and this one holds only components. "
            "Save one with rspca composite --save-model."
        )
    return model


def go_on_with(run: Run, model: Model) -> None:
    """Publish a model as the one whose channels later stages use."""
    run.results.channels = model
    publish(run, model)


def publish(
    run: Run, model: Model, transform: Transform | None = None, bands: list[int] | None = None
) -> None:
    """Add a model to the run's results, and have the summary describe it."""
    transform = transform or model.transform
    run.results.fits.append(Fit(model, transform, bands))
    run.results.summary.setdefault("pixels_used", model.pixels_used)
    run.results.summary |= {
        "method": transform.method,
        "scale": model.scaling,
        "eigenvalues": list(model.eigenvalues),
        "components": list(transform.names),
        "loadings": transform.unit_loadings.tolist(),
    }
    run.results.summary.pop("iterations", None)
    if model.iterations is not None:
        run.results.summary["iterations"] = model.iterations
    if any(band.group for band in model.bands):
        groups = [band.group for band in model.bands]
        run.results.record(model.bands, group=groups, color=map(COLOR_OF.get, groups))
    if transform is model.channels and run.reads == "scene":
        run.results.summary["colors"] = legend(model)
    if transform is model.channels and not run.given:
        _record_losses(run, model)


def _record_losses(run: Run, model: Model) -> None:
    """What the channels leave of the scene that they were fitted on."""
    if run.reads == "scene" and model.transform.method != "bands":
        covariance, count = model_covariance(run, model), model.pixels_used
        left = unexplained(covariance, model.transform.forward)
        run.results.record(model.bands, rmse=np.sqrt(left * (count - 1) / count) * model.scales)
        run.results.summary["variance_kept"] = float(1 - left.sum() / (np.trace(covariance) or 1))
    if model.rebuild:
        run.results.record(model.bands, rmse=model.rebuild.rmse)


def measure_errors(run: Run, source: Source, rebuilt: Source) -> None:
    """Have the next pass put each band's mean absolute and RMS error in the summary."""
    source, rebuilt = run.outputs.part(source), run.outputs.part(rebuilt)
    sums = np.zeros((3, len(source.layout.bands)))

    def take(window: Window, part: Array) -> None:
        sums[...] += part

    def finish() -> None:
        with np.errstate(invalid="ignore"):
            mae, rmse = sums[1] / sums[0], np.sqrt(sums[2] / sums[0])
            run.results.record(source.layout.bands, mae=mae, rmse=rmse, residual_ratio=rmse / mae)

    run.engine.pending.append(
        Job(rebuilt.layout, partial(_error_sums, source, rebuilt), take, finish)
    )


def _error_sums(source: Source, rebuilt: Source, read: Reads, window: Window) -> Array:
    values, block, layout = read(rebuilt, window).values, read(source, window), source.layout
    return error_sums(block.values, block.valid, layout.scales, layout.offsets, values)


def kept_count(run: Run, eigenvalues: Array, wanted: int | str) -> int:
    """How many components a count, a share of variance or a word such as "all" keeps."""
    if not len(eigenvalues):
        raise RspcaError(f"Every band of {run.name} is constant, so it has no components.")
    return pca.how_many(eigenvalues, wanted)
