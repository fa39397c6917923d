"""Finds the building that each row of a filled-in sheet is about."""

import math
import re
from collections.abc import Collection, Sequence

import pandas as pd

from geodet.event.event import Event
from geodet.event.lookup import as_captured, look_up
from geodet.event.pools import NONE, read_pools
from geodet.event.queues import CONFLICTS
from geodet.event.reviews import Drawn
from geodet.event.samples import SAMPLE, Sampling
from geodet.event.sheets import CONFLICT, Sheet
from geodet.event.statements import Faults, Statements

_NUMBER = r"\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?"
_KEPT_DIGITS = 15
"""Of a number, by a spreadsheet."""


def read_answers(event: Event, sheet: Sheet) -> Statements:
    faults = Faults(sheet, event.grades)
    sampling = Sampling(event)
    entries = [entry for sample in sampling.draws.samples for entry in sample.entries]
    sampled_ids = set(sampling.entries["building_id"].iloc[entries])
    written = sheet.ids[sheet.answers != ""]
    ids = _restored(event, written, sampled_ids)
    buildings = look_up(event, ids.unique().tolist())

    said: dict[str, tuple[int, str]] = {}
    for number, building_id in ids.items():
        answer = faults.answer(number)
        earlier, earlier_answer = said.setdefault(building_id, (number, answer))
        if not building_id:
            faults.add(number, "has a class but no `building_id`", "Give each answer its id")
        elif building_id not in buildings.index and re.fullmatch(_NUMBER, building_id):
            fix = "If a spreadsheet took the id for a number, copy it from the sample again, as text"
            faults.add(number, f"is not a building of {event.name}", fix)
        elif building_id not in buildings.index:
            faults.add(number, f"is not a building of {event.name}", "Check the id and the collection")
        elif answer != earlier_answer:
            faults.add(number, f"contradicts {sheet.rows.word} {earlier}", "Keep one answer for each building")
    faults.check()

    answers = [answer for _, answer in said.values()]
    drawn = _how_drawn(sheet, sampled_ids, said)
    if drawn == SAMPLE:
        buildings = as_captured(event, buildings, _capture_times(event, sampling, entries))
    return Statements(buildings.loc[list(said)].assign(said=answers), drawn, len(sheet.ids) - len(written))


def _how_drawn(sheet: Sheet, sampled_ids: set[str], answered: Collection[str]) -> Drawn:
    """A list of hand-picked buildings may hold a few of the sample's by chance."""
    if CONFLICT in sheet.rows.table:
        return CONFLICTS
    return SAMPLE if 2 * len(sampled_ids.intersection(answered)) > len(answered) else "import"


def _capture_times(event: Event, sampling: Sampling, entries: Sequence[int]) -> pd.Series:
    """By id, when the picture was taken that a row was drawn in, if the building is graded in a later one now."""
    rows = sampling.entries.iloc[sorted(entries)].drop_duplicates("building_id", keep="last")
    ended = rows.index[rows["sighting"] == NONE]
    if ended.empty:
        return pd.Series()
    return read_pools(event.folder, sampling.draws.pools).loc[ended].set_index("building_id")["datetime"]


def _restored(event: Event, written: pd.Series, sampled_ids: set[str]) -> pd.Series:
    """A spreadsheet takes one id in a thousand for a number, and rounds it. Some also change the case of letters."""
    known = pd.concat([event.sightings["building_id"].astype("string"), pd.Series(list(sampled_ids), dtype="string")])
    ids = written.where(written.isin(known) | ~written.str.lower().isin(known), written.str.lower())
    rounded = ids[ids.str.fullmatch(_NUMBER) & ~ids.isin(known)]
    if rounded.empty:
        return ids
    candidates = known[known.str.fullmatch(_NUMBER)].unique().tolist()
    for number, text in rounded.items():
        fitting = [name for name in candidates if _rounds_to(name, text)]
        fitting = [name for name in fitting if name in sampled_ids] or fitting
        if len(fitting) == 1:
            ids[number] = fitting[0]
    return ids


def _rounds_to(building_id: str, text: str) -> bool:
    """Whether the id, as a number, agrees with all the digits that were kept."""
    text = text.replace(",", ".").lower()
    written = float(text)
    if not 0 < written < math.inf:
        return False
    digits = len(text.partition("e")[0].replace(".", "")) if "e" in text else _KEPT_DIGITS
    last_place = 10.0 ** (math.floor(math.log10(written)) + 1 - min(max(digits, 3), _KEPT_DIGITS))
    return abs(float(building_id) - written) <= last_place
