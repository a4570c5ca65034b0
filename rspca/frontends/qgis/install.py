"""`rspca qgis install`."""

from pathlib import Path

from rspca.frontends.qgis.bundle import PLUGIN, write_folder, write_zip
from rspca.frontends.qgis.profiles import enable, find_profiles

MANAGER = "Plugins > Manage and Install Plugins"


def install(archive: str | None, profile: str | None, overwrite: bool) -> str:
    """Install the plugin, or write it as `archive`. Returns what to tell the user."""
    if archive is not None:
        write_zip(Path(archive).expanduser(), overwrite)
        return f"Wrote {archive}. In QGIS, choose {MANAGER} > Install from ZIP."
    lines = []
    for plugins, settings in find_profiles(profile):
        lines.append(f"Installed the plugin in {write_folder(plugins)}.")
        if not enable(settings, PLUGIN):
            lines.append(f"{settings} cannot be changed now, so tick rspca under {MANAGER}.")
    return "\n".join([*lines, "Restart QGIS, and find rspca in the Processing toolbox."])
