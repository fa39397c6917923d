"""What the reports of an event and of an overhead run both show: the maps, the table by zone and the close-ups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from geodet.classes import NO_GRADE, NOT_A_BUILDING, Classes
from geodet.lonlat import area_km2
from geodet.publish.fields import UNMATCHED
from geodet.report import maps
from geodet.report.close_ups import CloseUp
from geodet.report.pictures import Sites
from geodet.report.places import Ground
from geodet.report.ranking import Ranking, headline_order
from geodet.report.sizes import MAX_ROWS


@dataclass(frozen=True)
class View:
    classes: Classes
    counts: Mapping[str, int]
    ground: Ground
    ranking: Ranking
    has_user_zones: bool
    sites: Sites
    close_ups: Sequence[CloseUp]

    @property
    def grades(self) -> dict[str, int]:
        """The counts of the headline, worst first."""
        names = [name for name in headline_order(self.classes) if self.classes.meaning(name) != NO_GRADE]
        return {name: self.counts.get(name, 0) for name in names}

    @property
    def ungraded(self) -> dict[str, int]:
        """An outline that a reviewer rejected is no building at all."""
        left_out = {*self.grades, NOT_A_BUILDING}
        return {name: count for name, count in self.counts.items() if count and name not in left_out}

    @property
    def has_harm(self) -> bool:
        return any(self.counts.get(name) for name in self.ranking.harms)

    @cached_property
    def km2(self) -> dict[str, float]:
        return {status: area_km2(np.array([shape])) for status, shape in self.ground.items()}

    @property
    def called(self) -> str:
        """What the page calls a row of its table."""
        if self.has_user_zones:
            return "zone"
        return "place" if self.sites.are_scattered else "grid cell"

    @cached_property
    def columns(self) -> list[str]:
        table = self.ranking.table
        others = [name for name in (*headline_order(self.classes), UNMATCHED) if name not in self.grades]
        return [*self.grades, *(name for name in others if name in table and table[name].any())]

    @property
    def totals(self) -> dict[str, int]:
        return {name: int(self.ranking.table[name].sum()) for name in self.columns}

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        return self.ranking.rows(self.columns, MAX_ROWS, with_unseen=self.has_user_zones)

    @property
    def has_more_rows(self) -> bool:
        return len(self.rows) >= MAX_ROWS and len(self.ranking.table) > len(self.rows)

    @property
    def assessed_of(self) -> list[str]:
        """What the zones' shares are of: `area`, `buildings` or both."""
        table = self.ranking.table
        if "assessed_of" not in table:
            return ["area"]
        return sorted(table["assessed_of"][table["assessed_share"] > 0].dropna().unique())

    @cached_property
    def zone_maps(self) -> list[maps.Map]:
        return maps.zone_maps(self.ranking, self.ground["assessed"], self.sites)

    @property
    def off_the_maps(self) -> int:
        """How many of the zones that were assessed no map shows."""
        shapes = self.ranking.table.geometry.to_numpy()
        is_shown = np.any([each.canvas.meets(shapes) for each in self.zone_maps], axis=0)
        return int(np.count_nonzero(~is_shown & shapely.is_geometry(shapes) & ~np.isnan(self.ranking.harm)))

    @property
    def has_specks(self) -> bool:
        return any(dot.shade is None for each in self.zone_maps for dot in each.dots)

    @property
    def has_marks(self) -> bool:
        return any(label.name.is_mark for each in self.zone_maps for label in each.labels["wide"])

    @property
    def has_stripes(self) -> bool:
        return any(each.areas for each in self.zone_maps)

    @cached_property
    def site_maps(self) -> list[maps.Map]:
        return maps.site_maps(self.sites, self.ranking)
