"""How to open a run's imagery again, so that it looks as it did to the model."""

from geodet.imagery.scene import SceneOptions, Source, parse_bands
from geodet.publish.folder import RunFolder
from geodet.publish.whereabouts import Role


def how_to_open(run: RunFolder, role: Role, name: str, href: str, untrusted: bool) -> tuple[Source, SceneOptions]:
    """With the run's own corrections, which do not apply to before imagery."""
    if role == "before":
        return Source(href), SceneOptions(allow_coarse=True, untrusted=untrusted)
    corrections = run.properties["geodet:corrections"]
    bands = parse_bands(corrections["bands"]) if "bands" in corrections else None
    options = SceneOptions(crs=corrections.get("crs"), bands=bands, allow_coarse=True, untrusted=untrusted)
    return Source(href, bands=run.bands().get(name)), options
