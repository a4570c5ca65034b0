"""Settings that belong to a whole run: what is read, what is fitted on, and how to compute."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from rspca.settings.fields import (
    Area,
    Bands,
    File,
    Folder,
    Listed,
    Role,
    Settings,
    Words,
    ending_in,
    lowered,
)

UNITS = {"k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


def _bytes(value: Any) -> Any:
    if value is None or (isinstance(value, int) and value >= 10**6):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt]i?)b?", str(lowered(value)))
    if not match:
        raise ValueError("must be a size with its unit, such as 800MB or 4GB")
    return int(float(match[1]) * UNITS[match[2]])


def _nodata(value: Any) -> Any:
    if value is None or lowered(value) == "none":
        return lowered(value)
    try:
        return float(str(value))
    except ValueError:
        raise ValueError('must be a number or "none"') from None


class SensorBand(Settings):
    """One band of a custom sensor."""

    name: str
    wavelength: PositiveFloat = Field(description="Centre, in nm.")
    fwhm: PositiveFloat | None = Field(None, description="Width, in nm.")


class Reading(Settings):
    """How a scene is opened."""

    bands: Bands = Field(
        None,
        description="The bands to use: numbers from 1, names, or ranges such as 700-2500nm.",
    )
    sensor: str | tuple[SensorBand, ...] | None = Field(
        None,
        description="The sensor whose band names and wavelengths apply, such as landsat-etm, "
        "landsat-oli or sentinel-2.",
    )
    wavelengths: Annotated[tuple[PositiveFloat, ...] | None, Listed] = Field(
        None, description="The centre of every band in nm, in file order."
    )
    nodata: Annotated[
        Annotated[float, Field(allow_inf_nan=True)] | Literal["none"] | None,
        BeforeValidator(_nodata),
    ] = Field(None, description='The stored value that means missing, or "none".')
    resolution: PositiveFloat | None = Field(
        None, description="Pixel size in the scene's units. By default that of the finest band."
    )
    variable: str | None = Field(
        None, description="The variable of a NetCDF, HDF5 or Zarr file, or several with commas."
    )
    axes: Annotated[tuple[str, ...] | None, Words] = Field(
        None,
        description="The order of an array's dimensions, such as y,x,band, where its labels do "
        "not tell.",
    )
    unscaled: bool = Field(
        False, description="Use the stored values, without the scale and offset of file or product."
    )
    mask: Area = Field(None, description="A raster (non-zero) or polygons marking pixels to blank.")
    mask_clouds: bool = Field(
        False, description="Blank the clouds that the product marks, besides not fitting on them."
    )

    def for_another_date(self) -> "Reading":
        """How a second scene is opened. It may be another sensor's, so little carries over."""
        return Reading(nodata=self.nodata, variable=self.variable, axes=self.axes)

    mosaic: bool = Field(
        False,
        description="Join the scenes as tiles. By default those of the same bands are joined if "
        "they share less than half of their area.",
    )
    no_mosaic: bool = Field(False, description="Stack the scenes as bands, wherever they lie.")
    balance: bool = Field(
        False, description="Join the scenes, evened out to the first from their overlaps."
    )

    @model_validator(mode="before")
    @classmethod
    def _mosaic_off(cls, given: Any) -> Any:
        """Whoever writes `mosaic: false` means more than the default."""
        off = isinstance(given, dict) and given.get("mosaic") is False
        return {**given, "no_mosaic": True} if off else given

    @model_validator(mode="after")
    def _check_mosaic(self) -> Self:
        if self.no_mosaic and (self.mosaic or self.balance):
            raise ValueError("no_mosaic cannot go with mosaic or balance")
        return self


class Computing(Settings):
    """How the work is done. These change results only by rounding."""

    overwrite: bool = Field(False, description="Replace outputs that exist.")
    workers: int | None = Field(
        None, ge=1, le=1024, description="Blocks computed at once. By default one a core, up to 8."
    )
    memory: Annotated[int | None, BeforeValidator(_bytes, json_schema_input_type=str)] = Field(
        None, description="The most memory to use, such as 800MB. Blocks and workers shrink to fit."
    )
    block_size: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="Side of a block in pixels, rounded up to a multiple of 16. By default "
        "blocks follow the file's layout.",
    )
    scheduler: str | None = Field(None, description="Address of a dask.distributed scheduler.")
    scratch: Folder = Field(
        None,
        description="Where input that is costly to read again is decoded to, and other "
        "temporary files go. By default the output's folder, or the system's.",
    )


class Options(Computing, Reading):
    """Everything that a run takes besides its input and its stages."""

    aoi: Area = Field(None, description="The area to write: polygons or a mask raster.")
    fit_on: Area = Field(None, description="The area to fit on: polygons or a mask raster.")
    model: File = Field(
        None, description="Apply this model instead of fitting: JSON, or a GeoTIFF from rspca."
    )
    save_model: Annotated[str | None, ending_in(".json"), Role("output", (".json",))] = Field(
        None, description="Save the model as JSON."
    )
    report: Annotated[str | None, ending_in(".html", ".htm"), Role("output", (".html",))] = Field(
        None, description="Write a self-contained HTML page that shows what happened."
    )
