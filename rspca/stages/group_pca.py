"""The `group_pca` stage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from rspca.engine.cost import Cost, fitting_cost
from rspca.errors import RspcaError
from rspca.settings.fields import Bands, Scaling
from rspca.stages.base import Stage

if TYPE_CHECKING:
    from rspca.kernels.fit.groups import Grouping
    from rspca.kernels.fit.moments import Moments
    from rspca.runtime.run import Run

KEYS = ("ir", "visible", "uv")
UNEQUAL_SPREAD = 100


class GroupPca(Stage):
    """Make three channels: the first principal components of the longest, the middle and the
    shortest waves."""

    name, place = "group_pca", 2
    reuses_model = makes_model = True
    fitting = (*KEYS, "scale", "keep_signs")

    ir: Bands = Field(None, description="The bands shown as red. By default those above 700 nm.")
    visible: Bands = Field(None, description="The bands shown as green. By default the visible.")
    uv: Bands = Field(None, description="The bands shown as blue. By default the shortest waves.")
    scale: Scaling = Field(
        None,
        description="What bands are divided by. By default nothing, or std where units differ "
        "or one group's spread is a hundred times another's.",
    )
    keep_signs: bool = Field(
        False, description="Keep a group's mixed signs, which makes its channel a contrast."
    )

    def cost(self, run: Run) -> Cost:
        return Cost() if run.given else fitting_cost(self.scale)

    def check(self, run: Run) -> None:
        from rspca.runtime.fitting import require_bands

        if not run.given:
            require_bands(run, 3, "A composite", " Use rspca pca instead.")
            self._groups(run)

    def apply(self, run: Run) -> None:
        import numpy as np

        from rspca.kernels.fit.groups import COLORS, NAMES
        from rspca.kernels.fit.refine import group_weights
        from rspca.runtime import fitting

        if run.given:
            return
        scaling = fitting.default_scaling(run, self.scale)
        moments = fitting.measure_with_notes(run).moments
        groups, rule, run.results.wavelengths = self._groups(run, moments)
        run.results.note(rule)
        variances = np.diag(moments.covariance)
        spread = np.sqrt([variances[group].mean() for group in groups])
        if (
            self.scale is None
            and scaling == "none"
            and 0 < UNEQUAL_SPREAD * spread.min() <= spread.max()
        ):
            run.results.note(
                "One group's spread is over a hundred times another's, so bands are scaled by std."
            )
            scaling = "std"

        model = fitting.eigen_model(run, moments, scaling)
        member = {band: name for name, group in zip(NAMES, groups, strict=True) for band in group}
        bands = [
            band.model_copy(update={"group": member.get(i)}) for i, band in enumerate(model.bands)
        ]
        weights = group_weights(fitting.model_covariance(run, model), groups, self.keep_signs)
        model = fitting.with_channels(run, model.replace(bands=bands), "groups", COLORS, weights)
        run.results.groups = model
        fitting.go_on_with(run, model)

    def _groups(self, run: Run, moments: Moments | None = None) -> Grouping:
        """The groups of the run's bands. Where the user shapes them, wavelengths are left out."""
        from rspca.kernels.fit.groups import Grouping, group_bands

        bands = run.bands
        constant = moments.constant.tolist() if moments else [False] * len(bands)
        usable = [band for band, flat in enumerate(constant) if not flat]
        automatic, rule, wavelengths = group_bands(
            [band.wavelength for band in bands],
            [band.color for band in bands],
            usable if len(usable) >= 3 else range(len(bands)),
            moments.covariance if moments else None,
        )
        named = {key: self._find(run, key) for key in KEYS if getattr(self, key)}
        owner: dict[int, str] = {}
        for key, group in named.items():
            for band in group:
                if owner.setdefault(band, key) != key:
                    raise RspcaError(
                        f'Band {bands[band].name} is in both groups "{owner[band]}" and "{key}". '
                        "Keep it in one."
                    )
        groups = []
        for key, group in zip(KEYS, automatic, strict=True):
            group = named.get(key) or [band for band in group if band not in owner]
            if not group:
                raise RspcaError(f'No band is left for group "{key}". Name its bands too.')
            groups.append([band for band in group if not constant[band]] or group)
        rule = "Bands are grouped as named." if len(named) == 3 else rule
        return Grouping(tuple(groups), rule, {} if named or self.keep_signs else wavelengths)

    def _find(self, run: Run, key: str) -> list[int]:
        from rspca.io.opening.selection import find_bands

        try:
            found = find_bands(run.scenes.original, getattr(self, key))
        except RspcaError as error:
            raise RspcaError(f'Group "{key}": {error}') from None
        names = {run.scenes.original.source.layout.bands[band].name for band in found}
        return [index for index, band in enumerate(run.bands) if band.name in names]
