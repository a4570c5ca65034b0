"""Steps of building a model that several stages take."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np

from rspca.errors import RspcaError, listed
from rspca.kernels import Array
from rspca.kernels.fit import basis, pca
from rspca.kernels.fit.moments import Moments, block_moments, merge_moments
from rspca.kernels.fit.project import stretch_limits
from rspca.kernels.fit.refine import least_squares_loadings, unexplained
from rspca.model import Model, ModelBand, Rebuild, Transform
from rspca.runtime.run import Run
from rspca.runtime.statistics import Statistics, Wanted, measure, reduce_blocks
from rspca.sources import linear
from rspca.sources.derived import Reads
from rspca.sources.grid import Window
from rspca.sources.source import Band, Source

Scaling = Literal["none", "std", "range"]
KEPT_TAGS = ("time",)  # band tags that rebuilt bands get back


def require_bands(run: Run, least: int, what: str, advice: str = "") -> None:
    count = len(run.source.layout.bands)
    if count < least:
        raise RspcaError(
            f"{what} needs at least {least} bands, and {run.original.name} has {count} in use."
            f"{advice}"
        )


def default_scaling(run: Run, chosen: Scaling | None) -> Scaling:
    """What the user chose; else `std` for bands in different units, which cannot be compared."""
    units = {band.unit.casefold() for band in run.source.layout.bands if band.unit}
    if chosen is None and len(units) > 1:
        run.note(
            f"Bands are in different units ({listed(sorted(units))}), so they are scaled by std."
        )
        return "std"
    return chosen or "none"


def measure_for(run: Run, scaling: Scaling, **wanted: bool) -> Statistics:
    """The fitting pass, with a note on bands that add nothing."""
    statistics = measure(run, Wanted(extremes=scaling == "range", **wanted))
    moments, bands = statistics.moments, run.source.layout.bands
    if constant := [band.name for band, flat in zip(bands, moments.constant, strict=True) if flat]:
        run.note(f"Constant bands add nothing to the fit: {listed(constant)}.")
    varying = len(bands) - len(constant)
    if (rank := pca.rank(moments.covariance)) < varying:
        run.note(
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
        level=run.original.level,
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
    return scaled(measure(run, Wanted()).moments.covariance, model.scales)


def with_channels(
    run: Run, model: Model, method: str, names: Sequence[str], weights: Array
) -> Model:
    """The model with these channels, their loadings, and the usual stretch."""
    covariance = model_covariance(run, model)
    loadings = least_squares_loadings(covariance, weights)
    if pca.rank(weights @ covariance @ weights.T) < 3:
        run.note("The data has fewer than three dimensions, so the picture has fewer colours.")
    channels = Transform.of(method, list(names), weights, loadings)
    return with_stretch(run, model.replace(channels=channels, rebuild=None, iterations=None))


def with_stretch(run: Run, model: Model, percents: tuple[float, float] = (2, 98)) -> Model:
    """The model with one stretch for the whole scene, from the fixed sample."""
    assert model.channels
    sample = measure(run, Wanted()).sample
    weights = model.channels.forward / model.scales
    channels = weights @ sample - (weights @ model.means)[:, None]
    return model.replace(stretch=stretch_limits(channels, percents).tolist())


def with_rebuild(run: Run, model: Model, name: str) -> Model:
    """The model with coefficients that rebuild the bands on this basis."""
    assert model.channels and model.stretch
    if model.rebuild and model.rebuild.basis == name:
        return model
    if run.given:
        run.note(f"The model has no {name} coefficients, so they are fitted on this scene.")
    units = np.ptp(model.stretch, axis=1)
    key = (model.channels, model.stretch, name)
    if key not in run.pool.measured:
        run.pool.measured[key] = _term_moments(run, model, name, units)
    fit = basis.regress(run.pool.measured[key], len(model.bands))
    rebuild = Rebuild(
        basis=name,
        units=units.tolist(),
        intercepts=fit.intercepts.tolist(),
        coefficients=fit.coefficients.tolist(),
        rmse=fit.rmse.tolist(),
    )
    return model.replace(rebuild=rebuild)


def _term_moments(run: Run, model: Model, name: str, units: Array) -> Moments:
    """Joint moments of the bands and the basis's terms."""
    assert model.channels
    if name == "linear":  # algebra on the bands' own moments
        moments = measure(run, Wanted()).moments
        weights = model.channels.forward / model.scales / units[:, None]
        both = np.vstack([np.eye(len(model.bands)), weights])
        mean = np.append(moments.mean, weights @ (moments.mean - model.means))
        return Moments(moments.count, mean, both @ moments.m2 @ both.T)
    total = Moments.empty(0)
    for source in run.fit_sources:
        kernel = partial(block_term_moments, linear.channels(source, model), name, units)
        total = merge_moments(
            total, reduce_blocks(run, source, kernel, merge_moments, "Augmenting")
        )
    if total.count < 2:
        raise RspcaError(f"{run.original.name} has no valid pixels to fit the {name} basis on.")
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
    """The current model, which must have three channels."""
    if run.model is None or run.model.channels is None:
        raise RspcaError(
            f"{stage} needs a model with three channels, and this one holds only components. "
            "Save one with rspca composite --save-model."
        )
    return run.model


def publish(run: Run, model: Model, transform: Transform | None = None) -> None:
    """Make this the run's model, and the one that the summary describes."""
    transform = transform or model.transform
    run.model = model
    run.exhibits.setdefault("models", []).append((model, transform))
    run.summary.setdefault("pixels_used", model.pixels_used)
    run.summary |= {
        "method": transform.method,
        "scale": model.scaling,
        "eigenvalues": list(model.eigenvalues),
        "components": list(transform.names),
        "loadings": transform.unit_loadings.tolist(),
    }
    run.summary.pop("iterations", None)
    if model.iterations is not None:
        run.summary["iterations"] = model.iterations
    if any(band.group for band in model.bands):
        run.record(model.bands, group=[band.group for band in model.bands])
    if transform is model.channels and not run.given:
        _record_losses(run, model)


def _record_losses(run: Run, model: Model) -> None:
    """What the channels leave of the scene that they were fitted on."""
    if run.stages[0].reads == "scene":
        covariance, count = model_covariance(run, model), model.pixels_used
        left = unexplained(covariance, model.transform.forward)
        run.record(model.bands, rmse=np.sqrt(left * (count - 1) / count) * model.scales)
        run.summary["variance_kept"] = float(1 - left.sum() / (np.trace(covariance) or 1))
    if model.rebuild:
        run.record(model.bands, rmse=model.rebuild.rmse)
