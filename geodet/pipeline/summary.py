"""Describes a run: to the publisher, with no local path or credential, and to its caller."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geodet.classes import NOT_ASSESSED, NOT_DETECTED
from geodet.errors import InputError
from geodet.imagery.scene import Scene
from geodet.pipeline.notes import about_alignment, about_inputs
from geodet.pipeline.plan import Plan
from geodet.pipeline.status import Summary
from geodet.publish.discreet import Discreet
from geodet.publish.folder import RunFolder
from geodet.publish.record import Omission, Run, Source, latest_first
from geodet.publish.whereabouts import Role

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def input_hrefs(plan: Plan) -> dict[Role, dict[str, str]]:
    return {
        "after": {source.name: source.href for source in latest_first(map(_source, plan.delivery.scenes))},
        "before": {part.scene.name: part.scene.location for part in reversed(plan.before)},
    }


def require_some_ground(ground: "GeoDataFrame", failures: Sequence[InputError], own_workers: bool) -> None:
    """A run in which everything failed is not published."""
    if failures and not (ground["status"] == "assessed").any():
        error = failures[-1]
        shared = "" if own_workers else ", and see that the workers can reach it by the same name"
        raise InputError(error.where, error.cause, error.fix + shared)


def describe(
    plan: Plan,
    run_id: str,
    device: str,
    ground: "GeoDataFrame",
    failures: Sequence[InputError],
    astray: Mapping[str, Sequence[str]],
) -> Run:
    """`ground` and `astray` are those of the drafts."""
    from geodet.publish.coverage import described

    settings = plan.settings
    sources = [_source(scene) for scene in plan.delivery.scenes]
    before = [_source(part.scene) for part in plan.before]
    skipped = _skipped(plan)
    discreet = Discreet([*(each.href for each in sources + before), *(error.where for error in (*skipped, *failures))])

    def omissions(errors: Sequence[InputError]) -> list[Omission]:
        return [Omission(discreet.name(error.where), discreet.text(error.cause)) for error in errors]

    corrections = {
        "crs": settings.crs and discreet.text(settings.crs),
        "bands": settings.bands and ",".join(map(str, settings.bands)),
        "datetime": settings.datetime and sources[0].captured_utc and sources[0].captured_utc.isoformat(),
    }
    shaping = settings.model_dump(include={"min_score", "overlap_m", "allow_coarse"})
    return Run(
        run_id,
        settings.collection,
        plan.model.card,
        sources,
        described(ground, sources),
        skipped=omissions(skipped),
        failed=omissions(failures),
        corrections={name: str(value) for name, value in corrections.items() if value},
        settings=shaping | {"device": device, "area": settings.aoi is not None},
        notes=[discreet.text(note) for note in (*about_alignment(astray), *about_inputs(plan))],
        before=before,
        has_footprints=plan.footprints is not None,
        grader=plan.grader.card if plan.grader else None,
    )


def summarise(folder: Path, plan: Plan, device: str, **work: Any) -> Summary:
    """`work` holds the fields that tell what this attempt did."""
    run = RunFolder(folder)
    return Summary(
        folder=folder,
        status=run.properties["geodet:status"],
        counts=run.counts,
        ungraded={name: run.properties[f"geodet:{name}"] for name in (NOT_DETECTED, NOT_ASSESSED)},
        unmatched=run.properties["geodet:unmatched"],
        footprints=run.footprint_counts,
        assessed_km2=run.properties["geodet:assessed_km2"],
        device=device,
        skipped=[f"{error.where}: {error.cause}" for error in _skipped(plan)],
        notes=run.notes,
        **work,
    )


def _skipped(plan: Plan) -> list[InputError]:
    return plan.delivery.skipped + plan.before_delivery.skipped


def _source(scene: Scene) -> Source:
    is_code = scene.crs.partition(":")[2].isdigit()
    return Source(
        scene.name,
        scene.location,
        scene.datetime,
        scene.licence,
        crs=scene.crs if is_code else None,
        date_source=scene.datetime_source,
        scene_id=scene.scene_id,
        bands=scene.bands,
    )
