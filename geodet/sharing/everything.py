"""Chooses the files of a collection's full copy. It takes only what geodet wrote and a reader needs."""

import json
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

from geodet.errors import InputError
from geodet.event.lessons import LESSONS
from geodet.event.log import LOG
from geodet.event.pools import SAMPLES
from geodet.hrefs import is_remote, redact
from geodet.publish.discreet import Discreet
from geodet.publish.folder import ITEM, RunFolder
from geodet.publish.stac import Json
from geodet.publish.tree import STAGING, catalog_lock
from geodet.sharing.parcels import ChangedError, Content, Files, Offer, Parcel


def runs_of(home: Path) -> list[RunFolder]:
    """With their Items read. A run is away for a moment while it is replaced, so this waits for that to end."""
    with ExitStack() as stack:
        if (home.parent / STAGING).is_dir():
            with suppress(OSError):  # Nobody replaces a run on a read-only disk.
                stack.enter_context(catalog_lock(home.parent))
        runs = [RunFolder(item.parent) for item in sorted(home.glob(f"[!.]*/{ITEM}"))]
        for run in runs:
            try:
                run.require_files()
            except (LookupError, TypeError, AttributeError):
                raise InputError(run.path / ITEM, "is damaged", "Move that run's folder away") from None
        return runs


def offer_everything(home: Path) -> Offer:
    # First, so that every run that they speak of is among the runs.
    records = _records(home)
    runs = runs_of(home)
    parcels = []
    notes = []
    for run in runs:
        parcel, edited = _parcel(run)
        parcels.append(parcel)
        notes += [f"{run.path / name} was changed after the run, and is published as it is now." for name in edited]
    return Offer(frozenset(run.path.name for run in runs), parcels, records if runs else {}, notes)


def _records(home: Path) -> Files:
    """A sample is written after the pools that it names, here and in the copy."""
    samples = sorted((home / SAMPLES).glob("*.json"))
    pools = sorted((home / SAMPLES).glob("pools/[!.]*.parquet"))
    numbered = [path for path in (*samples, *sorted((home / LESSONS).glob("*.json"))) if path.stem.isdecimal()]
    records = {path.relative_to(home).as_posix(): Content.of_file(path) for path in (*pools, *numbered)}
    if (home / LOG).is_file():
        records[LOG] = Content.of_bytes(_whole_lines((home / LOG).read_bytes()))
    return records


def _whole_lines(log: bytes) -> bytes:
    """Without a review that is still being written."""
    end = log.rfind(b"\n") + 1
    try:
        json.loads(log[end:])
    except ValueError:
        return log[:end]
    return log


def _parcel(run: RunFolder) -> tuple[Parcel, list[str]]:
    """Also the names of the assets that someone has edited."""
    try:
        assets = {name: Content.of_file(_asset_path(run, name)) for name in run.item["assets"]}
        written = (run.path / ITEM).read_bytes()
    except FileNotFoundError:
        raise ChangedError(run.path) from None
    item = json.loads(written)
    if item != run.item:
        raise ChangedError(run.path)

    edited = [name for name, asset in item["assets"].items() if asset.get("file:checksum") != assets[name].checksum]
    for name in edited:
        item["assets"][name] |= {"file:size": assets[name].size, "file:checksum": assets[name].checksum}
    if run.properties["geodet:format_version"] == 1:
        _remove_local_paths(item)
    item |= {"collection": run.path.parent.name, "id": run.path.name}  # The folder may have been moved or renamed.
    files = assets | {ITEM: Content.of_bytes(written) if item == run.item else Content.of_json(item)}
    return Parcel(item, {f"{run.path.name}/{name}": content for name, content in files.items()}), edited


def _asset_path(run: RunFolder, name: str) -> Path:
    path = run.path / name
    if ".." in Path(name).parts or not path.resolve().is_relative_to(run.path.resolve()):
        raise InputError(path, "leads out of its run's folder", "Put the file itself there, or move that run away")
    return path


def _remove_local_paths(item: Json) -> None:
    """Format version 1 named each input by its whole path."""
    sources = [link for link in item["links"] if link["rel"] == "source"]
    omissions = [each for key in ("geodet:skipped", "geodet:failed") for each in item["properties"].get(key, [])]
    discreet = Discreet([*(link["href"] for link in sources), *(each["name"] for each in omissions)])
    for link in sources:
        link["href"] = redact(link["href"]) if is_remote(link["href"]) else quote(link["title"], errors="replace")
    for each in omissions:
        each.update(name=discreet.name(each["name"]), cause=discreet.text(each["cause"]))
