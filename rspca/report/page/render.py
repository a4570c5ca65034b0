"""The report: one HTML page that holds everything it shows."""

from importlib.resources import files

import jinja2

from rspca._version import __version__
from rspca.report.facts import Findings
from rspca.report.page import change_section, cleaning_sections, model_sections, table_sections
from rspca.report.page.noise_section import noise
from rspca.report.page.overview import overview

# In the page's order. Each yields nothing where it does not apply.
SECTIONS = (
    model_sections.pictures,
    change_section.change,
    cleaning_sections.scene,
    table_sections.ranking,
    table_sections.objects,
    model_sections.models,
    model_sections.rebuilding,
    noise,
    cleaning_sections.impulses,
    cleaning_sections.holes,
    model_sections.spectra,
    table_sections.bands,
)


def render(found: Findings) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files("rspca.report.page").joinpath("page.html.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        name=found.name,
        version=__version__,
        overview=overview(found),
        notes=found.notes,
        sections=[section for make in SECTIONS for section in make(found)],
        settings=found.settings,
    )
