"""Write the files that come from the declarations of settings. A test keeps them current."""

from pathlib import Path

from rspca.pipeline.reference import json_schema, reference_page

ROOT = Path(__file__).parents[1]

(ROOT / "docs/reference.md").write_text(reference_page(), encoding="utf-8")
(ROOT / "configs/pipeline.schema.json").write_text(json_schema(), encoding="utf-8")
