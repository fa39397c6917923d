"""The STAC 1.1 documents of a run, its collection and the catalog, as plain JSON values."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow.parquet as pq
import shapely

from geodet.hrefs import is_remote, redact
from geodet.lonlat import WORLD, conform, extent, span
from geodet.publish.folder import CREATED_FORMAT, FORMAT_VERSION
from geodet.publish.formats import MEDIA_TYPES
from geodet.publish.record import Run, Source, latest_first, utc_text

Json = dict[str, Any]
CATALOG = "catalog.json"
COLLECTION = "collection.json"
STAC_VERSION = "1.1.0"
_EXTENSIONS = ("projection/v2.0.0", "processing/v1.2.0", "file/v2.1.0", "label/v1.0.1", "table/v1.2.0")
_ROLES = {"preview.png": "thumbnail", "report.html": "overview", "coverage.geojson": "metadata"}
_SPDX = re.compile(r"[\w.+-]+")
_WORLD = list(WORLD)
_OUTLINE_POINTS = 500
"""An outline with more points than this becomes a hull: Items are searched and sent by the hundred."""


def new_item(folder: Path, run: Run, counts: Mapping[str, int], properties: Mapping[str, Any]) -> Json:
    """The Item of a run whose other files are all in `folder`, with `properties` added to the usual ones."""
    inputs = [*run.sources, *run.before]
    licences = {source.licence or "other" for source in inputs}
    graded = f", graded by {run.grader.name}" if run.grader else ""
    codes = {source.crs for source in run.sources}
    return {
        "type": "Feature",
        "stac_version": STAC_VERSION,
        "stac_extensions": [f"https://stac-extensions.github.io/{name}/schema.json" for name in _EXTENSIONS],
        "id": run.id,
        "collection": run.collection,
        **_place(run),
        "properties": {
            **{f"geodet:{name}": count for name, count in counts.items()},
            "title": run.title,
            **_dates(run),
            "license": _one_licence(licences),
            "proj:code": "EPSG:4326",
            "processing:software": {"geodet": version("geodet")},
            "processing:lineage": f"Detected by {run.card.name}{graded}; preliminary, and checked by no person.",
            **_labels(counts),
            "geodet:format_version": FORMAT_VERSION,
            "geodet:status": run.status,
            "geodet:view": run.card.view,
            "geodet:model": run.card.name,
            "geodet:model_sha256": run.card.weights_sha256,
            "geodet:model_license": run.card.licence,
            **_grader(run),
            "geodet:classes": run.classes.to_json(),
            "geodet:imagery_licenses": sorted({source.licence for source in inputs if source.licence}),
            "geodet:imagery_crs": sorted(filter(None, codes)),
            "geodet:corrections": dict(run.corrections),
            "geodet:settings": dict(run.settings),
            "geodet:skipped": [asdict(omission) for omission in run.skipped],
            "geodet:failed": [asdict(omission) for omission in run.failed],
            "geodet:notes": list(run.notes),
            **properties,
        },
        "links": [
            link("root", f"../../{CATALOG}"),
            link("parent", f"../{COLLECTION}"),
            link("collection", f"../{COLLECTION}"),
            *(_input_link("source", source) for source in latest_first(run.sources)),
            *(_input_link("related", source) | {"geodet:role": "before"} for source in latest_first(run.before)),
        ],
        "assets": {
            path.relative_to(folder).as_posix(): asset(folder, path)
            for path in sorted(folder.rglob("*"))
            if path.is_file()
        },
    }


def _grader(run: Run) -> Json:
    if run.grader is None:
        return {}
    return {
        "geodet:grader": run.grader.name,
        "geodet:grader_sha256": run.grader.weights_sha256,
        "geodet:grader_license": run.grader.licence,
    }


def _input_link(rel: str, source: Source) -> Json:
    """A local file is named, but not its folder."""
    href = redact(source.href) if is_remote(source.href) else quote(source.name, errors="replace")
    bands = {"geodet:bands": list(source.bands)} if source.bands else {}
    return {"rel": rel, "href": href, "title": source.name, **bands}


def _place(run: Run) -> Json:
    shapes = conform(run.coverage.geometry.to_numpy())
    bounds = extent(shapes)
    if bounds is None:
        return {"geometry": None}
    outline = shapely.union_all(shapely.make_valid(shapes)).simplify(1e-6)
    if shapely.get_num_coordinates(outline) > _OUTLINE_POINTS or outline.geom_type == "GeometryCollection":
        # What lies beyond 180 degrees is written on from there, so that the hull does not span the world.
        west = bounds[0] - 1e-6
        unbroken = shapely.transform(outline, lambda x, y: (np.where(x < west, x + 360, x), y), interleaved=False)
        outline = unbroken.convex_hull.segmentize(90)
    return {"geometry": shapely.geometry.mapping(conform(np.array([outline]))[0]), "bbox": list(bounds)}


def _dates(run: Run) -> Json:
    """STAC needs a time, so imagery without one is dated by its run, and marked."""
    times = [utc_text(time) for time in run.captured or [run.created]]
    dates = {
        "datetime": times[-1],
        "created": run.created.strftime(CREATED_FORMAT),
        "geodet:dated": bool(run.captured),
    }
    return dates | ({"start_datetime": times[0], "end_datetime": times[-1]} if len(times) > 1 else {})


def _one_licence(licences: set[str]) -> str:
    return min(licences) if len(licences) == 1 and _SPDX.fullmatch(min(licences)) else "other"


def _labels(counts: Mapping[str, int]) -> Json:
    rows = [{"name": name, "count": count} for name, count in counts.items()]
    return {
        "label:type": "vector",
        "label:description": "Damage found by a model",
        "label:properties": ["class"],
        "label:classes": [{"name": "class", "classes": list(counts)}],
        "label:tasks": ["detection"],
        "label:methods": ["automated"],
        "label:overviews": [{"property_key": "class", "counts": rows}],
    }


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return multihash(hashlib.file_digest(file, "sha256").hexdigest())


def multihash(sha256: str) -> str:
    """0x12 is SHA-256, and 0x20 its length."""
    return f"1220{sha256}"


def asset(folder: Path, path: Path) -> Json:
    described: Json = {
        "href": f"./{path.relative_to(folder).as_posix()}",
        "type": MEDIA_TYPES.get(path.suffix, "application/octet-stream"),
        "roles": [_ROLES.get(path.name, "data")],
        "file:size": path.stat().st_size,
        "file:checksum": checksum(path),
    }
    if path.suffix == ".parquet":
        fields = [field for field in pq.read_schema(path) if field.name != "bbox"]
        described["table:columns"] = [{"name": field.name, "type": str(field.type)} for field in fields]
        described["table:row_count"] = pq.read_metadata(path).num_rows
        if any(field.name == "geometry" for field in fields):
            described["table:primary_geometry"] = "geometry"
    return described


def link(rel: str, href: str) -> Json:
    return {"rel": rel, "href": href, "type": "application/geo+json" if rel == "item" else "application/json"}


def new_catalog() -> Json:
    head = {"type": "Catalog", "stac_version": STAC_VERSION, "id": "geodet", "description": "Damage found by geodet"}
    return head | {"geodet:format_version": FORMAT_VERSION, "links": [link("root", f"./{CATALOG}")]}


def set_children(catalog: Json, names: Iterable[str]) -> None:
    """Link the named collections in place of the earlier ones. Links that a user added stay."""
    others = [each for each in catalog["links"] if not re.fullmatch(rf"\./[^/]+/{COLLECTION}", each["href"])]
    catalog["links"] = others + [link("child", f"./{name}/{COLLECTION}") for name in sorted(names)]


def new_collection(name: str) -> Json:
    """A Collection that is valid once it has an Item."""
    links = [link("root", f"../{CATALOG}"), link("parent", f"../{CATALOG}")]
    return new_catalog() | {"type": "Collection", "id": name, "description": f"Damage found in {name}", "links": links}


def add_item(collection: Json, item: Json, href: str) -> None:
    """Link an Item, and widen the Collection's extent and licence to take it in."""
    properties = item["properties"]
    times = [properties.get(key) or properties["datetime"] for key in ("start_datetime", "end_datetime")]
    boxes = [item.get("bbox")]
    licences = {properties.get("license", "other")}
    if any(each["rel"] == "item" for each in collection["links"]):
        times += collection["extent"]["temporal"]["interval"][0]
        boxes.append(collection["extent"]["spatial"]["bbox"][0])
        licences.add(collection["license"])
    # The whole world stands for "nowhere yet": photos need not have positions.
    bounds = span(np.array([box for box in boxes if box and box != _WORLD], float).reshape(-1, 4)) or _WORLD
    collection["extent"] = {"spatial": {"bbox": [list(bounds)]}, "temporal": {"interval": [[min(times), max(times)]]}}
    collection["license"] = _one_licence(licences)
    collection["links"].append(link("item", href))
