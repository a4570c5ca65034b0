import json

import jsonschema
import pytest
from ruamel.yaml import YAML

from docs.generate import json_schema, reference_page
from tests.support import ROOT


def test_generated_files_are_current():
    advice = "Run python docs/generate.py"
    assert (ROOT / "docs/reference.md").read_text("utf-8") == reference_page(), advice
    assert (ROOT / "configs/pipeline.schema.json").read_text("utf-8") == json_schema(), advice


def test_the_schema_takes_the_examples_and_refuses_a_typo():
    schema = json.loads(json_schema())
    for file in [*ROOT.glob("pipelines/*.yaml"), *ROOT.glob("configs/*.yaml")]:
        jsonschema.validate(YAML(typ="safe").load(file), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"stages": [{"pca": {"componets": 3}}]}, schema)
