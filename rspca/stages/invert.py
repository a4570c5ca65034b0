"""The `invert` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator, Field

from rspca.engine.cost import Cost
from rspca.errors import RspcaError, listed
from rspca.settings.fields import component_numbers
from rspca.stages.base import RasterStage

if TYPE_CHECKING:
    from rspca.model import Model, Transform
    from rspca.runtime.run import Run
    from rspca.sources.source import Source

Numbers = BeforeValidator(component_numbers, json_schema_input_type=list[int | str] | str | int)


class Invert(RasterStage):
    """Rebuild the bands from an output of pca, or of composite with float, and nothing else."""

    name, reads = "invert", "components"
    reuses_model = makes_model = True

    keep: Annotated[tuple[int, ...] | None, Numbers] = Field(
        None, description="The components to rebuild from, such as 1-3,5. By default all."
    )

    def cost(self, run: Run) -> Cost:
        from rspca.model import MODEL_TAG

        bands = max(run.layout.tags.get(MODEL_TAG, "").count('"name":'), len(run.layout.bands))
        return self.writing(4 * bands, Cost(halo=1, work=48))

    def apply(self, run: Run) -> None:
        from rspca.runtime import fitting
        from rspca.sources import linear
        from rspca.sources.tags import CONTENT_TAG

        source = run.scenes.original.complete
        model = self._model(run)
        names = [band.name for band in source.layout.bands]
        if (
            model.channels
            and model.channels.names[0] in names
            and (source.layout.tags.get(CONTENT_TAG) != "components")
        ):
            transform = model.channels
            if self.keep:
                raise RspcaError("keep applies to the components of pca, not to a composite.")
            if model.rebuild is None:
                raise RspcaError("The model has no coefficients. Write it with composite --float.")
            raster: Source = linear.Rebuilt(self._scores(run, source, transform), model)
            run.results.record(model.bands, rmse=model.rebuild.rmse)
        else:
            transform = self._kept(run, model, names)
            raster = linear.inverted(self._scores(run, source, transform), model, transform)
        fitting.publish(run, model, transform)
        self.write(run, raster)

    def _model(self, run: Run) -> Model:
        from rspca.model import MODEL_TAG, Model
        from rspca.sources.tags import CONTENT_TAG

        tags, name = run.scenes.original.complete.layout.tags, run.name
        advice = "Give an output of rspca pca, or of rspca composite --float."
        content = tags.get(CONTENT_TAG, "components")
        if content not in ("components", "channels"):
            what = (
                "an 8-bit picture, which has lost its values" if content == "picture" else content
            )
            raise RspcaError(f"{name} holds no components: it is {what}. {advice}")
        if not run.given and MODEL_TAG not in tags:
            raise RspcaError(f"{name} carries no rspca model. {advice}")
        model = run.given or Model.from_json(tags[MODEL_TAG], name)
        if model.components.method == "pixels":
            raise RspcaError(
                f"{name} lacks each pixel's mean over time. Use rspca sequence --variables frames."
            )
        return model

    def _kept(self, run: Run, model: Model, names: list[str]) -> Transform:
        """The components to rebuild from. Records the RMS that leaving out the others removes."""
        from rspca.runtime.results import COLOR_SPACES

        components = model.components
        present = [row for row, name in enumerate(components.names) if name in names]
        rows = [number - 1 for number in self.keep or ()] or present or [0]
        if max(rows) >= len(components.names):
            raise RspcaError(
                f"{run.name} has {len(components.names)} components, so it has no "
                f"component {max(rows) + 1}."
            )
        if components.method not in COLOR_SPACES:  # their channels are not centred
            run.results.record(model.bands, rmse=model.removed(rows))
        kept = components.take(rows)
        hint = f" For the first {rows[0] + 1}, give --keep 1-{rows[0] + 1}."
        run.results.note(
            f"Rebuilt from {len(rows)} of {len(components.names)} components: {listed(kept.names)}."
            + hint * (len(rows) == 1 and rows[0] > 0)
        )
        return kept

    def _scores(self, run: Run, source: Source, transform: Transform) -> Source:
        names = [band.name for band in source.layout.bands]
        if missing := [name for name in transform.names if name not in names]:
            raise RspcaError(
                f"The model needs the bands {listed(missing)}, and {run.name} has {listed(names)}."
            )
        return source.select([names.index(name) for name in transform.names])
