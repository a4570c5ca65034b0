"""The `.rspca` accessor of DataArrays and Datasets."""

import inspect
import os
from collections.abc import Callable
from typing import Any

import xarray

from rspca.errors import RspcaError
from rspca.frontends.xarray.calls import call
from rspca.frontends.xarray.lazy import pixels_behind
from rspca.io.arrays.axes import Data
from rspca.model import MODEL_TAG, Model
from rspca.pipeline.commands import COMMANDS
from rspca.pipeline.reference import explained

AnyModel = Model | str | os.PathLike[str] | None
NOT_OFFERED = ("output", "cog", "compress", "model", "no_clean", "detect_method", "fill_method")


def _documented(name: str) -> Callable[[Any], Any]:
    """List a command's options in the docstring of the method that runs it."""

    def document(method: Any) -> Any:
        command = COMMANDS[name]
        cleaning = (
            ()
            if "no_clean" not in command.options
            else [key for step in command.steps[:2] for key in step.settings]
        )
        lines = [
            f"{key}: {explained(field, command.default(key))}"
            for key, field in command.options.items()
            if key not in (*NOT_OFFERED, *cleaning)
        ]
        method.__doc__ = "\n".join([inspect.getdoc(method) or command.help, "", *lines])
        return method

    return document


@xarray.register_dataarray_accessor("rspca")
@xarray.register_dataset_accessor("rspca")
class Accessor:
    """The commands as methods, with their options as keywords.

    Fitting happens at the call, on the active dask Client if there is one. The cubes returned are
    lazy, and have this array's dimensions and coordinates. Each method does one thing: chain
    `clean()` in front where the command line would clean first.
    """

    def __init__(self, data: Data) -> None:
        self._data = data

    def _cube(self, name: str, model: AnyModel, options: dict[str, Any]) -> Any:
        return call(self._data, name, model, options).cube()

    def _made(self, key: str) -> Any:
        pixels = pixels_behind(self._data)
        if not pixels or not pixels.made.get(key):
            raise RspcaError(
                f"This array has no {key}: it is not the unchanged result of such a method."
            )
        return pixels.made[key]

    @property
    def model(self) -> Model:
        """The `Model` that this result was made with.

        >>> cube = rspca.open("sample_scenes/olinda.tif")
        >>> cube.rspca.pca(components=2).rspca.model
        <rspca.Model: 6 bands to 2 by eigen>
        """
        if not pixels_behind(self._data) and (text := self._data.attrs.get(MODEL_TAG)):
            return Model.from_json(text, "This array")
        return self._made("model")

    @property
    def summary(self) -> dict[str, Any]:
        """What the run that made this result found, as `--json` gives it.

        >>> cube = rspca.open("sample_scenes/olinda.tif")
        >>> cube.rspca.pca().rspca.summary["pixels_used"] == 352 * 349
        True
        """
        return self._made("summary")

    @_documented("composite")
    def fit(self, **options: Any) -> Model:
        """Fit the three channels of a composite and their stretch, and return the `Model`.

        With a `basis`, the model can also rebuild the bands from the channels.

        >>> cube = rspca.open("sample_scenes/olinda.tif")
        >>> len(cube.rspca.fit().stretch)
        3
        """
        model = call(self._data, "composite", None, {"float": "basis" in options, **options}).model
        assert model
        return model

    @_documented("composite")
    def composite(self, model: AnyModel = None, **options: Any) -> xarray.DataArray:
        """Return red, green and blue from 0 to 255, which `rspca.write` stores in 8 bits.

        The channels and the stretch are those of `model`, or else are fitted on this cube.

        >>> cube = rspca.open("sample_scenes/olinda.tif")
        >>> picture = cube.rspca.composite()
        >>> picture.shape, float(picture.min()), float(picture.max())
        ((3, 352, 349), 0.0, 255.0)
        """
        return self._cube("composite", model, options)

    @_documented("pca")
    def pca(self, model: AnyModel = None, **options: Any) -> xarray.DataArray:
        """Return the principal components' scores, as the bands PC1, PC2 and so on.

        scores = weights @ (x − means) / scales, from `model` or else fitted on this cube. The
        variance of a score is its eigenvalue.

        >>> cube = rspca.open("sample_scenes/olinda.tif")
        >>> scores = cube.rspca.pca(components=2)
        >>> round(float(scores.sel(band="PC1").var())), round(scores.rspca.model.eigenvalues[0])
        (2860, 2860)
        """
        return self._cube("pca", model, options)

    @_documented("clean")
    def clean(self, **options: Any) -> xarray.DataArray:
        """Return the cube with each impulse replaced from the samples around it.

        An impulse is one sample far out of line with its neighbours and with the other bands.

        >>> cube = rspca.open("sample_scenes/olinda.tif").compute()
        >>> was, cube[2, 100, 100] = float(cube[2, 100, 100]), 250
        >>> abs(float(cube.rspca.clean()[2, 100, 100]) - was) < 10
        True
        """
        return self._cube("clean", None, options)

    @_documented("fill")
    def fill(self, **options: Any) -> xarray.DataArray:
        """Return the cube with its gaps, and any `holes`, filled from their edges.

        Gaps wider than `max_gap` and the collar around the image stay missing. With `reference`,
        another date or a list of them as arrays or files, gaps of any width take its detail.

        >>> cube = rspca.open("sample_scenes/olinda.tif").compute()
        >>> cube[:, 100:105, 100:105] = float("nan")
        >>> int(cube.rspca.fill().isnull().sum())
        0
        """
        return self._cube("fill", None, options)

    @_documented("destripe")
    def destripe(self, **options: Any) -> xarray.DataArray:
        """Return the cube with its detectors evened out, and dead ones filled.

        >>> cube = rspca.open("sample_scenes/olinda.tif").compute()
        >>> cube[2, :, 100] += 20
        >>> round(float((cube - cube.rspca.destripe())[2, :, 100].mean()))
        20
        """
        return self._cube("destripe", None, options)

    @_documented("denoise")
    def denoise(self, **options: Any) -> xarray.DataArray:
        """Return the cube without its Gaussian noise, stripes, dead lines and dense impulses.

        >>> cube = rspca.open("sample_scenes/aviris.tif")
        >>> len(cube.rspca.denoise().rspca.summary["noisiest"])
        5
        """
        return self._cube("denoise", None, options)

    @_documented("change")
    def change(self, after: Data | str | os.PathLike[str], **options: Any) -> xarray.DataArray:
        """Return how much each pixel changed by a later date, as the one band `change`.

        It is the smoothed length of the IR-MAD variates. The summary has the `threshold` above
        which a pixel counts as changed.

        >>> before, after = (rspca.open(f"sample_scenes/taizhou/{y}.tif") for y in (2000, 2003))
        >>> change = before.rspca.change(after)
        >>> 0.05 < float((change > change.rspca.summary["threshold"]).mean()) < 0.2
        True
        """
        return self._cube("change", None, {"after": after, **options})

    @_documented("mosaic")
    def mosaic(self, others: Any, **options: Any) -> Data:
        """Return this cube joined with `others`, on a grid that holds them all.

        They are one or a list of arrays or files with the same bands.

        >>> west, east = (rspca.open(f"sample_scenes/tiles/{s}.tif") for s in ("west", "east"))
        >>> west.shape, west.rspca.mosaic(east).shape
        ((6, 174, 174), (6, 174, 348))
        """
        tiles = others if isinstance(others, list | tuple) else [others]
        return call(self._data, "mosaic", None, options, tiles).cube()

    @_documented("reconstruct")
    def reconstruct(self, model: AnyModel = None, **options: Any) -> xarray.DataArray:
        """Return all the bands as rebuilt from a composite's three channels, in physical units.

        >>> cube = rspca.open("sample_scenes/olinda.tif")
        >>> rebuilt = cube.rspca.reconstruct()
        >>> float(abs(rebuilt - cube).mean() / cube.mean()) < 0.05
        True
        """
        return self._cube("reconstruct", model, options)

    @_documented("invert")
    def invert(self, model: AnyModel = None, **options: Any) -> xarray.DataArray:
        """Return the bands rebuilt from these scores, or from the channels of a float composite.

        The model is the one that they carry, unless `model` gives another.

        >>> cube = rspca.open("sample_scenes/olinda.tif")
        >>> float(abs(cube.rspca.pca().rspca.invert() - cube).max()) < 0.001
        True
        """
        return self._cube("invert", model, options)

    @_documented("colorspace")
    def colorspace(self, **options: Any) -> xarray.DataArray:
        """Return the three bands of an RGB image in the YCrCb or its optimal colour space.

        >>> image = rspca.open("sample_scenes/olinda.tif", bands="B3,B2,B1")
        >>> image.rspca.colorspace().shape
        (3, 352, 349)
        """
        return self._cube("colorspace", None, options)

    @_documented("sequence")
    def sequence(self, **options: Any) -> xarray.DataArray:
        """Return the component images of frames in time.

        Their curves, one value for each frame, are the loadings of the result's model.

        >>> year = rspca.open("sample_scenes/climate_1999.nc", variable="tas", frames=True)
        >>> curves = year.rspca.sequence(components=2).rspca.model.components.loadings
        >>> len(curves), len(curves[0])
        (2, 12)
        """
        return self._cube("sequence", None, options)

    @_documented("spectrum")
    def spectrum(self, model: AnyModel = None, **options: Any) -> Any:
        """Return the original and rebuilt spectra at points, as a GeoDataFrame.

        It has a row for each point and band.

        >>> cube = rspca.open("sample_scenes/olinda.tif")
        >>> len(cube.rspca.spectrum(at=(291000, 9118000)))
        6
        """
        return call(self._data, "spectrum", model, options).table()

    @_documented("features")
    def features(self, objects: str | os.PathLike[str], **options: Any) -> Any:
        """Return the polygons of the file `objects` as a GeoDataFrame, with their chips' features.

        A chip is the mean of the bands in a polygon's bounding box, taken as a matrix.

        >>> cube = rspca.open("sample_scenes/olinda.tif")
        >>> plots = cube.rspca.features("sample_scenes/plots.gpkg")
        >>> bool((plots.sv1 >= plots.sv2).all())
        True
        """
        return call(self._data, "features", None, {"objects": objects, **options}).table()
