"""Rewords the advice of a run for someone who sent a job, and has no command line."""

import re

CORRECTIONS = {"crs": "--crs", "bands": "--bands", "allow_coarse": "--allow-coarse"}
"""The inputs that correct a scene, and the option by which a run's advice names each."""

_PHRASES = {
    "Give the right one with --crs, such as --crs": "Give its CRS, such as",
    "insist with --allow-coarse": "allow coarse imagery, with poorer results",
    "name it and add --allow-coarse": "send it alone and allow coarse imagery",
    "as in --bands": "as in",
    "with --bands 1,1,1": "with the bands 1,1,1",
    "three bands with --bands": "three bands",
    "with --bands": "by choosing the bands",
    "--crs and --bands do not apply to --before": "a CRS or bands cannot be given for before imagery",
    "with --before": "as before imagery",
    "go after --zones, and an area after --aoi": "are zones",
    "Build an orthomosaic from drone photos first, or use `geodet survey` for photos taken on the ground": (
        "Send it together with its world file (.tfw) if it has one. Drone photos must be made into an orthomosaic first"
    ),
    "For overhead imagery use `geodet run`; `geodet survey` takes": (
        "Overhead imagery is added as a scene; a building takes"
    ),
    ", or use --footprints": ", or survey with footprints",
    ": `geodet inspect` lists them": "",
}
_OTHER_OPTION = re.compile(r"(?<!\S)--([a-z]+(?:-[a-z]+)*)(?=[\s,;:]|\.?$|\. )")


def without_options(text: str) -> str:
    for phrase, plain in _PHRASES.items():
        text = text.replace(phrase, plain)
    return _OTHER_OPTION.sub(lambda found: f"the {found[1].replace('-', ' ')}", text)


def corrections_for(message: str) -> list[str]:
    """The inputs that a run's message about a scene asks for."""
    return [name for name, option in CORRECTIONS.items() if f" {option}" in message]
