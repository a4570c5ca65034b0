"""The section on change between two dates."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rspca.report.charts.images import stretched
from rspca.report.facts import Findings
from rspca.report.page.parts import Section, figure, percent, picture, pink

_RED = np.array([0.85, 0.1, 0.1])[:, None, None]


def change(found: Findings) -> Iterator[Section]:
    if not (changed := found.thumbnails.get("changed")):
        return
    facts, earlier, later = found.summary, found.thumbnails["earlier"], found.thumbnails["later"]
    area = facts["changed_hectares"]
    size = f"{facts['changed_pixels']:,} pixels" if area is None else f"{figure(area)} hectares"
    text = (
        f"{size} changed, which is {percent(facts['changed_share'] or 0)} of the ground that both "
        f"dates show. Their magnitude is above {figure(facts['threshold'])}.{pink(changed)}"
    )
    ground, share = 0.6 + 0.4 * stretched(later.values).mean(axis=0), np.sqrt(changed.values)
    painted = changed._replace(values=ground * (1 - share) + _RED * share)
    shown = [
        picture("Before", facts["scene"], earlier),
        picture("After", facts["after"], later),
        picture("Change", "Changed ground in red.", painted, [(0, 1)] * 3),
    ]
    yield Section("change", "Change", text, pictures=shown)
