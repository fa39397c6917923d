"""Takes one photo or video out of a published survey, which is then written as if it had never held it."""

import shutil
from datetime import datetime
from pathlib import Path

from geopandas import GeoDataFrame

from geodet.errors import NotFoundError
from geodet.hrefs import from_user
from geodet.inference.card import Card
from geodet.inference.models import DEFAULT, find_model, shipped_names
from geodet.publish.folder import RunFolder
from geodet.publish.removal import remove_run
from geodet.publish.tree import staging
from geodet.publish.whereabouts import write_whereabouts
from geodet.survey import layers
from geodet.survey.buildings import with_files
from geodet.survey.outlines import Outlines, is_survey, read_outlines, revising
from geodet.survey.outputs import Known, describe, doubts, write_survey
from geodet.survey.results import Survey, read_survey


def take_off(folder: Path, source: str) -> None:
    """With its last picture, the survey itself goes."""
    with revising(folder.parent.parent):
        run = RunFolder(folder)
        earlier = read_survey(folder) if is_survey(run) else None
        if earlier is None or source not in earlier.files:
            raise NotFoundError(source, f"is not a file of {folder.name}", "It may have been taken off already")
        outlines = read_outlines(folder)
        survey = _without(earlier, source, outlines)
        if survey.observations:
            _rewrite(run, earlier, survey, outlines)
        else:
            remove_run(run)


def _without(survey: Survey, source: str, outlines: Outlines) -> Survey:
    files = survey.files
    buildings = []
    for building in survey.buildings:
        own = building.sources + building.unread
        if source not in own:
            buildings.append(building)
        elif left := [files[name] for name in own if name != source]:
            buildings.append(with_files(building, left, has_outline=building.name in outlines))
    changes = {
        "observations": [file for file in survey.observations if file.source != source],
        "failures": [file for file in survey.failures if file.source != source],
        "buildings": buildings,
    }
    return survey.model_copy(update=changes)


def _rewrite(run: RunFolder, earlier: Survey, survey: Survey, outlines: Outlines) -> None:
    out = run.path.parent.parent
    card = _card(run)
    left = {building.name for building in survey.buildings}
    known = Known({name: outlines[name] for name in outlines if name in left}, _footprints(run, survey, card))
    notes = [note for note in run.notes if note not in doubts(earlier)]
    naming = {
        "id": run.path.name,
        "collection": run.path.parent.name,
        "settings": run.properties["geodet:settings"],
        "created": datetime.fromisoformat(run.properties["created"]),
    }
    files = survey.files
    hrefs = {name: from_user(href) for name, href in run.imagery().items() if name in files}
    with staging(out, run.path.parent.name, run.path.name) as folder:
        (folder / "annotated").mkdir()
        for file in survey.observations:
            name = Path(file.annotated).name
            shutil.copyfile(run.path / "annotated" / name, folder / "annotated" / name)
        write_survey(folder, describe(survey, known, card, notes, **naming), survey, known)
    write_whereabouts(out, run.path.name, {"after": hrefs})


def _footprints(run: RunFolder, survey: Survey, card: Card) -> GeoDataFrame:
    """The footprints' own columns, which only the layer `levels` has kept."""
    stored = run.layer("levels").read()
    ours = layers.levels(survey, card.classes, None).columns.drop("geometry")
    return stored.drop(columns=ours, errors="ignore").assign(building_id=stored["building"])


def _card(run: RunFolder) -> Card:
    """The card of the model that made the survey. If that model is not here, as much of it as the Item tells."""
    properties = run.properties
    name = properties["geodet:model"]
    card = find_model(name if name in shipped_names() else DEFAULT["ground"]).card
    if (card.name, card.weights_sha256) == (name, properties["geodet:model_sha256"]):
        return card
    told = {
        "name": name,
        "view": "ground",
        "weights_sha256": properties["geodet:model_sha256"],
        "licence": properties["geodet:model_license"],
        "classes": list(run.counts),
        "meanings": run.classes.meanings,
    }
    unknown = {"description": "", "training_data": "see the model's card", "accuracy": {}, "known_failures": []}
    return card.model_copy(update=told | unknown)
