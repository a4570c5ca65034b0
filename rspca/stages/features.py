"""The `features` stage."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from rspca.engine.cost import Cost, Pass
from rspca.errors import RspcaError
from rspca.settings.fields import RasterOutput, Role, VectorOutput, as_path
from rspca.stages.base import Stage

if TYPE_CHECKING:
    from rspca.kernels import Array
    from rspca.runtime.objects import ChipReader
    from rspca.runtime.run import Run

LARGEST_CHIP = 2048  # pixels along a side
LARGEST_COMMON = 64  # the side at which chips are compared with each other
USUAL_COMMON = 32
MOST_VALUES = 250_000_000  # in all the chips that are compared


class Features(Stage):
    """Describe objects by the algebra of their chips: the bands' mean in their bounding boxes."""

    name = "features"

    output: VectorOutput = Field(
        None, description="The objects, with their features as attributes."
    )
    objects: Annotated[str, BeforeValidator(as_path), Role("vector")] = Field(
        description="Polygons in any CRS, one for each object."
    )
    components: int = Field(
        5, ge=1, le=256, description="How many singular values, moduli and coordinates to keep."
    )
    rank: int = Field(3, ge=1, le=LARGEST_CHIP, description="The rank of the approximation.")
    size: int | None = Field(
        None, ge=2, le=LARGEST_COMMON, description="Resample every chip to a square of this side."
    )
    basis_images: RasterOutput = Field(None, description="Write the Karhunen-Loève basis images.")
    chips: RasterOutput = Field(None, description="Write the low-rank chips in their places.")

    def cost(self, run: Run) -> Cost:
        labels = ["Measuring", *["Writing"] * bool(self.basis_images)]
        passes = tuple(Pass(label, key=id(self)) for label in labels)
        return Cost(passes, result=4 * bool(self.chips), fixed=300_000_000)

    def apply(self, run: Run) -> None:
        import numpy as np

        from rspca.io.vector.reading import read_vectors
        from rspca.runtime.objects import Approximations, Objects, add_fields
        from rspca.runtime.results import ChipSpace

        source = run.source
        frame = read_vectors(self.objects, source.layout.grid)
        objects = Objects.of(frame, source.layout.grid, self.objects, run.name)
        height, width = objects.sizes.T
        status = np.where(height > 0, "no valid pixel", "off the scene").astype(object)
        too_large = np.maximum(height, width) > LARGEST_CHIP
        status[too_large], objects.boxes[too_large] = f"over {LARGEST_CHIP} pixels across", 0

        reader = self._reader(run, objects)
        if self.chips:
            run.outputs.whole(Approximations(source, reader), self.chips, compress="deflate")
        found = run.engine.reduce(source, reader, list.__iadd__, "Measuring")
        if not found:
            raise RspcaError(f"No object of {self.objects} can be measured: {_tally(status)}.")
        index, missing, features, chips = map(
            np.array, zip(*sorted(found, key=lambda one: one[0]), strict=True)
        )
        status[index] = np.where(missing > 0, "partly missing", "ok")
        if (status != "ok").any():
            run.results.note(f"Objects: {_tally(status)}. The field status says which.")

        numbers = range(1, self.components + 1)
        names = [*(f"sv{i}" for i in numbers), "rank_error", *(f"eig{i}" for i in numbers)]
        values = np.full((len(frame), 3 * self.components + 1), np.nan)
        images, coordinates = self._basis(run, chips)
        values[index] = np.hstack([features, coordinates])
        columns = dict(zip([*names, *(f"kl{i}" for i in numbers)], values.T, strict=True))
        fields = {"status": status, "chip_rows": height, "chip_cols": width, **columns}
        run.results.table = add_fields(run, frame, fields)
        run.results.objects = ChipSpace(
            images, run.results.summary["eigenvalues"], values[:, -self.components :]
        )
        run.results.summary["objects"] = dict(Counter(status))
        run.outputs.table(run.results.table, self.output)

    def _reader(self, run: Run, objects: Any) -> ChipReader:
        from rspca.runtime.objects import ChipReader

        shapes = {tuple(size) for size in objects.sizes.tolist() if size[0]}
        common = (self.size or USUAL_COMMON,) * 2
        if not self.size and len(shapes) == 1 and max(shape := shapes.pop()) <= LARGEST_COMMON:
            common = shape
        elif not self.size:
            run.results.note(
                f"Chips are resampled to {common[0]}×{common[1]} for their kl coordinates."
            )
        if len(objects.boxes) * common[0] * common[1] > MOST_VALUES:
            raise RspcaError(
                f"{self.objects} has too many objects for chips this large. Lower --size."
            )
        return ChipReader(objects, self.size, (common[0], common[1]), self.components, self.rank)

    def _basis(self, run: Run, chips: Array) -> tuple[Array, Array]:
        """The set's Karhunen-Loève images, and (chip, component) on them; 0 past the last."""
        import numpy as np

        from rspca.kernels.fit.chips import karhunen_loeve
        from rspca.runtime.objects import Images

        eigenvalues, images, coordinates = karhunen_loeve(chips, self.components)
        names = [f"KL{number}" for number in range(1, len(images) + 1)]
        run.results.summary |= {"eigenvalues": eigenvalues.tolist(), "components": names}
        if self.basis_images:
            if not len(images):
                raise RspcaError("Basis images need at least two chips that differ.")
            run.outputs.whole(Images(images, names, run.source), self.basis_images)
            run.engine.make_pass([run.engine.pending.pop()], "Writing")  # its own, as declared
        return images, np.pad(coordinates, [(0, 0), (0, self.components - len(images))])


def _tally(status: Array) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in Counter(status).items())
