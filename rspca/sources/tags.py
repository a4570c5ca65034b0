"""The dataset tags that rspca reads and writes."""

import re
from collections.abc import Mapping

CONTENT_TAG = "RSPCA_CONTENT"  # what a computed raster holds; a corrected copy has none
LEVEL_TAG = "PROCESSING_LEVEL"


def level_in(tags: Mapping[str, str]) -> str | None:
    """The processing level in a dataset's tags, spelt one way: "level-2" for "L2SP"."""
    match = re.match(r"(?:level|l)[-_ ]?(\d)", tags.get(LEVEL_TAG, ""), re.IGNORECASE)
    return f"level-{match[1]}" if match else None


def written_by_rspca(tags: Mapping[str, str]) -> bool:
    return any(key.startswith("RSPCA_") for key in tags)
