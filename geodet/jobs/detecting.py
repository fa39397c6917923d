"""Runs a `detect` job, and tells its sender what became of each file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from geodet.errors import InputError
from geodet.imagery.delivery import open_delivery
from geodet.imagery.scene import SceneOptions
from geodet.jobs import overlays, sidecars, sources, uploads
from geodet.jobs.problems import Problem, UnusableScenesError, find_problems
from geodet.jobs.settings import JobSettings
from geodet.jobs.sorting import Sorted, sort_files
from geodet.jobs.wording import without_options
from geodet.pipeline.run import execute
from geodet.publish.discreet import Discreet
from geodet.settings import RunSettings

if TYPE_CHECKING:
    from geodet.jobs.kinds import Detect, Means, Paths, Result

SentAs = Mapping[Path, Sequence[Path]]
"""Each scene as one file, with the files that it was sent as."""


def detect(job: "Detect", paths: "Paths", settings: JobSettings, means: "Means") -> "Result":
    means.progress("Opening the inputs", 0, 0)
    after = sort_files([paths[href] for href in job.scene], settings)
    before = sort_files([paths[href] for href in job.before or ()], settings)
    scenes = _self_contained(after, settings)
    files = {
        "inputs": [*scenes, *after.unreadable],
        "before": [*_self_contained(before, settings), *before.unreadable],
        **{name: overlays.open_overlay(paths[href]) for name, href in job.overlays.items()},
    }
    asked = job.run_settings(files, settings)
    unreadable = after.unreadable | before.unreadable
    discreet = Discreet(map(str, paths.values()))  # The server's folders are no business of its clients.

    def plain(message: object) -> str:
        told = _explained(str(message), unreadable)
        return without_options(discreet.text(uploads.without_folder(told, settings)))

    def problems(failures: Sequence[str]) -> list[Problem]:
        found = _problems(job, failures, scenes, paths)
        return [each | {"messages": list(map(plain, each["messages"]))} for each in found]

    try:
        made = execute(asked, progress=means.progress, cancel=means.cancel, workers=means.workers, untrusted=True)
    except InputError as error:
        if failures := _failures_if_none_is_usable(asked):
            raise UnusableScenesError(error, problems([*failures, *map(str, after.skipped)])) from None
        raise
    summary = asdict(made)
    summary["problems"] = problems(summary["failures"])
    summary["failures"] = list(map(plain, summary["failures"]))
    summary["skipped"] = list(map(plain, [*after.skipped, *before.skipped, *summary["skipped"]]))
    summary["notes"] = list(map(without_options, summary["notes"]))
    return {"collection": job.collection, "id": summary.pop("folder").name, **summary}


def _self_contained(found: Sorted, settings: JobSettings) -> SentAs:
    return {
        sidecars.self_contained(scene.path, scene.told, settings): [scene.path, *scene.sidecars]
        for scene in found.scenes
    }


def _explained(message: str, unreadable: Mapping[Path, InputError]) -> str:
    """A run knows only that such a file is no image. The sorting found out what it is."""
    return next((str(error) for path, error in unreadable.items() if message.startswith(f"{path}: ")), message)


def _failures_if_none_is_usable(asked: RunSettings) -> list[str]:
    """A run that has no scene names only the first failure."""
    options = SceneOptions(asked.crs, asked.bands, asked.datetime, asked.allow_coarse, untrusted=True)
    delivery = open_delivery(asked.inputs, options)
    return [] if delivery.scenes else list(map(str, delivery.failed + delivery.skipped))


def _problems(job: "Detect", failures: Sequence[str], scenes: SentAs, paths: "Paths") -> list[Problem]:
    # A URL may hold a signature, so its copy among the uploads stands for it.
    hrefs = {path: uploads.href_of(path) if sources.is_url(href) else href for href, path in paths.items()}
    inputs = job.model_dump(mode="json", exclude_none=True)
    inputs |= {name: hrefs[paths[href]] for name, href in job.overlays.items()}
    if job.before:
        inputs["before"] = [hrefs[paths[href]] for href in job.before]
    return find_problems(failures, {scene: [hrefs[path] for path in own] for scene, own in scenes.items()}, inputs)
