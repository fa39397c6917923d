"""Keeps the tones of the files that runs have opened, since sampling them is most of the cost of opening one again."""

import json
from dataclasses import astuple
from pathlib import Path
from typing import Any

from geodet.disk import read_cached, write_cached
from geodet.imagery.scene import Stretch
from geodet.imagery.tones import KnownTones, Tones
from geodet.pipeline import kept

MOST_FILES = 20_000


class KeptTones:
    """Like other kept work, they are simply missing if their file is damaged or gone."""

    def __init__(self, out: Path) -> None:
        self._path = kept.work_folder(out) / "tones"
        self.known = self._load()
        self._loaded = len(self.known)

    def save(self) -> None:
        """It makes no folder, so a run that did no work leaves nothing behind."""
        if len(self.known) == self._loaded:
            return
        latest = list(self.known.items())[-MOST_FILES:]
        content = json.dumps({key: astuple(tones) for key, tones in latest}).encode()
        write_cached(self._path, content, kept.software())

    def _load(self) -> KnownTones:
        content = read_cached(self._path, kept.software())
        if content is None:
            return {}
        return {key: _tones(*fields) for key, fields in json.loads(content).items()}


def _tones(stretch: list[Any] | None, restoration: list[Any] | None, notes: list[str]) -> Tones:
    return Tones(_stretch(stretch), _stretch(restoration), tuple(notes))


def _stretch(fields: list[Any] | None) -> Stretch | None:
    if fields is None:
        return None
    black, white, fill = fields
    return Stretch(tuple(black), tuple(white), fill)
