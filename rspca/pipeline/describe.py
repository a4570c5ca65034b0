"""What a scene is, and a first pipeline for it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rspca.files import Staging
from rspca.io.locations import absolute, redact
from rspca.kernels.fit.groups import COLOR_OF, NAMES, group_bands
from rspca.pipeline.runner import open_input
from rspca.settings.options import Reading
from rspca.sources.scene import Scene

MOST_NAMED = 16  # bands; more would make the groups unreadable


def _groups(scene: Scene) -> tuple[dict[str, str], list[str]]:
    """Each band's group by its name, and a note on the rule."""
    bands = scene.source.layout.bands
    if len(bands) < 3:
        return {}, []
    wavelengths, colors = [band.wavelength for band in bands], [band.color for band in bands]
    groups, rule, _ = group_bands(wavelengths, colors, range(len(bands)))
    return {
        bands[i].name: name for name, group in zip(NAMES, groups, strict=True) for i in group
    }, [rule]


def describe(inputs: Sequence[str], reading: Reading) -> dict[str, Any]:
    scene = open_input(reading, inputs)
    grid, (groups, rule) = scene.grid, _groups(scene)
    return {
        "scene": scene.name,
        "width": grid.width,
        "height": grid.height,
        "dtype": scene.source.layout.dtype.name,
        "crs": grid.crs.to_string() if grid.crs else None,
        "transform": list(grid.transform)[:6] if grid.transform else None,
        "gcps": len(grid.gcps),
        "rpcs": grid.rpcs is not None,
        "level": scene.level,
        "wavelengths_from": scene.wavelength_origin,
        "missing": list(scene.missing),
        "bands": [
            {"name": band.name, "wavelength": band.wavelength, "group": groups.get(band.name)}
            | {"color": COLOR_OF.get(groups.get(band.name))}
            | {key: getattr(band, key) for key in ("fwhm", "scale", "offset", "unit", "left_out")}
            for band in scene.catalog
        ],
        "notes": [*scene.notes, *rule],
    }


def save_starter(inputs: Sequence[str], reading: Reading, output: str, overwrite: bool) -> None:
    """Write `starter_pipeline` to a file, with paths that hold in that file's folder."""
    scene, target = open_input(reading, inputs), Path(output).expanduser()
    if target.parent.resolve() != Path.cwd():
        inputs = [absolute(location) for location in inputs]
        reading = reading.model_copy(update={"mask": reading.mask and absolute(reading.mask)})
    with Staging(overwrite=overwrite) as staging:
        text = starter_pipeline(inputs, reading, scene)
        staging.reserve(target, scene.files).write_text(text, "utf-8")
        staging.commit()


def starter_pipeline(inputs: Sequence[str], reading: Reading, scene: Scene | None = None) -> str:
    """Commented YAML. Text goes through JSON, which YAML reads back unchanged."""
    scene = scene or open_input(reading, inputs)
    bands, (groups, _) = scene.source.layout.bands, _groups(scene)
    files = [redact(str(file)) if "://" in str(file) else str(file) for file in inputs]
    own = {"input": files[0] if len(files) == 1 else files}
    own |= reading.model_dump(mode="json", exclude_defaults=True)
    lines = [
        f"# {scene.name}: {scene.grid.width} x {scene.grid.height} pixels, {len(bands)} bands.",
        "# Paths are relative to this file. Run it with: rspca run FILE",
        "version: 1",
        *(f"{key}: {json.dumps(value)}" for key, value in own.items()),
        f"output_dir: {json.dumps(scene.name + '_rspca')}",
        "stages:",
        "  - detect: {impulses: impulses.gpkg}  # find impulse noise, and keep it as points",
        "  - inpaint  # replace it; {max_gap: 32} also fills gaps, {output: clean.tif} saves",
    ]
    if not groups:
        lines.append("  - pca: {output: components.tif}  # a composite needs three bands")
    else:
        lines.append(
            "  - group_pca  # one channel each for infrared, visible and the shortest waves"
        )
        if len(bands) <= MOST_NAMED:
            lines.append("  # The same with the groups named, to change them:\n  # - group_pca:")
            for key, group in zip(("ir", "visible", "uv"), NAMES, strict=True):
                members = [name for name, own_group in groups.items() if own_group == group]
                lines.append(f"  #     {key}: {json.dumps(members)}")
        lines += [
            "  - refine  # until the channels hold as much of the scene as any three can",
            "  - composite: {output: composite.tif}  # add cog: true for overviews",
            "  # - reconstruct: {output: rebuilt.tif}  # the bands as the picture holds them",
            "  # - pca: {output: components.tif, components: 3}",
        ]
    return "\n".join([*lines, "report: report.html", ""])
