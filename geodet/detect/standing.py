"""The one rule for which sighting stands, among the scenes of a run and the runs of a collection alike.

Its steps are the functions below, and docs/gis.md gives them in words. A sighting's fate depends only on the sightings
around it, and on the scenes over them: not on their order, nor on which run they came in.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from geodet.boxes import Integers, centres
from geodet.detect.outlines import join
from geodet.detect.places import holds, on_one_street, probes
from geodet.detect.rivals import SLIVER_SHARE, Contest, Pairs
from geodet.detect.sightings import AFTER, UNMATCHED, Briefs, Fetch, Read, briefs, chosen, rows_by_visit
from geodet.detect.verdict import FALLEN, Verdict, Why
from geodet.detect.visits import Redone, Visit, redone

Mask = NDArray[np.bool_]
_NONE = -1
_WHYS = list(Why)


def settle(visits: Sequence[Visit], read: Read) -> Verdict:
    """Decide among the sightings that `read` gives, whose column `visit` holds positions in `visits`."""
    if len(visits) < 2:
        return Verdict()
    return decide(visits, briefs(visits, read), partial(chosen, read))


def decide(visits: Sequence[Visit], brief: Briefs, fetch: Fetch) -> Verdict:
    """The same, for a caller that has the briefs. Only the outlines that meet another scene's are fetched."""
    fates = _Fates(len(brief))
    replaced = redone(visits)

    _replace_earlier_runs(fates, brief, replaced)
    current = fates.standing
    contest = Contest.among(np.flatnonzero(current), brief, visits, fetch)
    later = _LaterGround(brief, visits, replaced)
    mended = _yield_to_later_pictures(fates, contest, later, visits)
    _clear_streets_shown_intact(fates, brief, mended, np.flatnonzero(current & brief["damage"]), later, visits)
    _drop_intact_buildings_that_have_gone(fates, brief, later)
    _drop_slivers(fates, contest, visits)
    _drop_unmatched_that_a_building_explains(fates, contest)
    groups = _keep_one_of_each_building(fates, contest)

    links = contest.rows[np.column_stack([contest.pairs["a"], contest.pairs["b"]])]
    return Verdict(fates.table(brief, contest, visits), _whole_outlines(groups, contest, fetch), links)


class _Fates:
    """For each row, why it fell, and to which row or, failing that, to which visit."""

    def __init__(self, count: int) -> None:
        self._why = np.full(count, _NONE, np.int8)
        self._winner = np.full(count, _NONE, np.int64)
        self._visit = np.full(count, _NONE, np.int32)

    @property
    def standing(self) -> Mask:
        return self._why == _NONE

    def lose(self, losers: Integers, winners: Integers, why: Why) -> None:
        """A row that is named twice loses to the first of its winners."""
        losers, first = np.unique(losers, return_index=True)
        self._why[losers] = _WHYS.index(why)
        self._winner[losers] = winners[first]

    def drop(self, rows: Integers, why: Why, visit: Integers | int = _NONE) -> None:
        self._why[rows] = _WHYS.index(why)
        self._visit[rows] = visit

    def table(self, brief: Briefs, contest: Contest, visits: Sequence[Visit]) -> pd.DataFrame:
        fallen = np.flatnonzero(~self.standing)
        # A winner may have lost in its turn.
        last = fallen.copy()
        while (onward := self._winner[last] != _NONE).any():
            last[onward] = self._winner[last[onward]]
        has_heir = self.standing[last]
        visit = np.where(has_heir, brief["visit"][last], self._visit[last])
        why = np.array(_WHYS, object)[self._why[fallen]]
        said_worse = ~has_heir | (brief["rank"][fallen] > brief["rank"][last])
        columns = {
            "why": [reason.value for reason in why],
            "superseded_by": np.array([*(each.name or None for each in visits), None], object)[visit],
            "superseded_by_id": pd.Series(contest.ids, contest.rows).reindex(last).where(has_heir).to_numpy(),
            "damage_removed": brief["damage"][fallen] & said_worse & (why != Why.RERUN),
        }
        return pd.DataFrame(columns, index=fallen).astype(FALLEN)


class _LaterGround:
    """Which sightings lie wholly on ground that later pictures show."""

    def __init__(self, brief: Briefs, visits: Sequence[Visit], replaced: Mapping[int, Redone]) -> None:
        self.visit = np.full(len(brief), _NONE, np.int32)
        """A later visit that shows the place, if all of it is shown."""
        self.surely = np.zeros(len(brief), bool)
        grounds = [_ground_left(visit, replaced.get(position)) for position, visit in enumerate(visits)]
        tree = shapely.STRtree(grounds)
        for position, rows in rows_by_visit(brief["visit"]).items():
            own = visits[position]
            points = probes(brief["place"][rows])
            later = [other for other in _visits_over(points, tree) if visits[other].is_later_than(own)]
            later.sort(key=lambda other: (visits[other].captured, visits[other].scene_id))
            shown_by = np.full(points.shape[:2], _NONE)
            surely_shown = np.zeros(points.shape[:2], bool)
            for other in later:
                shown = holds(grounds[other], points)
                shown_by[shown] = other
                if visits[other].is_surely_later_than(own):
                    surely_shown |= shown
            self.visit[rows] = np.where((shown_by != _NONE).all(axis=1), shown_by[:, 0], _NONE)
            self.surely[rows] = surely_shown.all(axis=1)


def _ground_left(visit: Visit, replaced: Redone | None) -> shapely.Geometry:
    if replaced is None:
        return visit.ground
    return shapely.Polygon() if replaced.wholly else visit.ground - replaced.ground


def _visits_over(points: NDArray[np.floating], tree: shapely.STRtree) -> list[int]:
    points = points[~np.isnan(points[:, 0, 0])].reshape(-1, 2)
    if not len(points):
        return []
    west, south = points.min(axis=0)
    east, north = points.max(axis=0)
    turns = np.array([0, 360])
    return np.unique(tree.query(shapely.box(west - turns, south, east - turns, north))[1]).tolist()


def _replace_earlier_runs(fates: _Fates, brief: Briefs, replaced: Mapping[int, Redone]) -> None:
    for position, rows in rows_by_visit(brief["visit"]).items():
        if again := replaced.get(position):
            gone = rows if again.wholly else rows[holds(again.ground, centres(brief["place"][rows]))]
            fates.drop(gone, Why.RERUN, position)


def _yield_to_later_pictures(fates: _Fates, contest: Contest, later: _LaterGround, visits: Sequence[Visit]) -> Integers:
    """A later picture of the whole place overrules an earlier one. To overrule damage it must be surely later, and
    show a building there: one that it misses, or a lot that was cleared, is still a damaged building.

    Returns the rows of the intact buildings that overruled damage.
    """
    pairs = contest.both_ways()
    old = contest.brief[pairs["a"]]
    new = contest.brief[pairs["b"]]
    rows = contest.rows[pairs["a"]]

    is_later = (later.visit[rows] != _NONE) & _between_visits(Visit.is_later_than, old, new, visits)
    is_surely_later = later.surely[rows] & _between_visits(Visit.is_surely_later_than, old, new, visits)
    shows_as_much = new["graded"] & (new["rank"] >= old["rank"])
    shows_the_building = new["graded"] & pairs["same"] & ~contest.half_hidden[pairs["b"]]
    overrules_damage = is_surely_later & (shows_as_much | shows_the_building)
    overrules_the_rest = is_later & pairs["same"] & ~contest.half_hidden[pairs["b"]]

    would_displace_a_building = (new["found_in"] == UNMATCHED) & (old["found_in"] != UNMATCHED)
    overrules = np.where(old["damage"], overrules_damage, overrules_the_rest) & ~would_displace_a_building
    overrules &= new["assessed"]
    fates.lose(rows[overrules], contest.rows[pairs["b"][overrules]], Why.LATER_PICTURE)
    return np.unique(contest.rows[pairs["b"][overrules & old["damage"] & ~new["damage"]]])


def _clear_streets_shown_intact(
    fates: _Fates, brief: Briefs, mended: Integers, damage: Integers, later: _LaterGround, visits: Sequence[Visit]
) -> None:
    """Boxes in rubble seldom lie where the houses do. So where a street has been `mended`, and later pictures show no
    `damage` in it, the rest of its ruins go too. A footprint or a before building lies where its house does, and
    is judged by itself."""
    is_a_box = brief["found_in"] <= AFTER
    ruins = np.flatnonzero(fates.standing & brief["damage"] & is_a_box & later.surely)
    if not (len(ruins) and len(mended)):
        return

    def street_has(rows: Integers, test: Callable[[Visit, Visit], bool]) -> Mask:
        ruin, other = on_one_street(brief["place"][ruins], brief["place"][rows]).T
        in_time = _between_visits(test, brief[ruins[ruin]], brief[rows[other]], visits)
        return np.isin(ruins, ruins[ruin[in_time]])

    gone = ruins[street_has(mended, Visit.is_surely_later_than) & ~street_has(damage, Visit.is_later_than)]
    fates.drop(gone, Why.STREET_INTACT, later.visit[gone])


def _between_visits(test: Callable[[Visit, Visit], bool], old: Briefs, new: Briefs, visits: Sequence[Visit]) -> Mask:
    """`test(new visit, old visit)` for each pair of sightings, asked once for each pair of visits."""
    codes, inverse = np.unique(new["visit"].astype(np.int64) * len(visits) + old["visit"], return_inverse=True)
    answers = [test(visits[code // len(visits)], visits[code % len(visits)]) for code in codes.tolist()]
    return np.array(answers, bool)[inverse]


def _drop_intact_buildings_that_have_gone(fates: _Fates, brief: Briefs, later: _LaterGround) -> None:
    """A house that a later picture does not show must not be reported as intact."""
    intact = brief["graded"] & ~brief["damage"]
    gone = np.flatnonzero(fates.standing & intact & (later.visit != _NONE))
    fates.drop(gone, Why.NOT_SEEN_LATER, later.visit[gone])


def _still_open(pairs: Pairs, fates: _Fates, contest: Contest) -> Pairs:
    """The pairs that can be one building, and of which both still stand."""
    standing = fates.standing[contest.rows]
    return pairs[pairs["same"] & standing[pairs["a"]] & standing[pairs["b"]]]


def _drop_slivers(fates: _Fates, contest: Contest, visits: Sequence[Visit]) -> None:
    """Half a building or less is poor evidence, and gives way to a whole sighting that is not older."""
    pairs = _still_open(contest.both_ways(), fates, contest)
    piece = pairs["a"]
    whole = pairs["b"]
    is_sliver = contest.half_hidden[piece] | (contest.cut[piece] & (pairs["a_of_b"] <= SLIVER_SHARE))
    is_whole = ~contest.half_hidden[whole] & ~contest.cut[whole] & contest.brief["graded"][whole]
    whole_is_older = _between_visits(Visit.is_later_than, contest.brief[whole], contest.brief[piece], visits)
    loses = is_sliver & is_whole & ~whole_is_older & contest.of_one_layer(pairs) & contest.brief["graded"][piece]
    fates.lose(contest.rows[piece[loses]], contest.rows[whole[loses]], Why.CUT)


def _drop_unmatched_that_a_building_explains(fates: _Fates, contest: Contest) -> None:
    pairs = _still_open(contest.both_ways(), fates, contest)
    box = contest.brief[pairs["a"]]
    building = contest.brief[pairs["b"]]
    explained = (box["found_in"] == UNMATCHED) & (building["found_in"] != UNMATCHED) & (building["rank"] >= box["rank"])
    fates.lose(contest.rows[pairs["a"][explained]], contest.rows[pairs["b"][explained]], Why.DUPLICATE)


def _keep_one_of_each_building(fates: _Fates, contest: Contest) -> Integers:
    """Gather sightings into buildings, the best fit first, and keep the strongest claim of each: the worst grade.

    What one scene tells apart stays apart. Returns the winner of each contender.
    """
    pairs = _still_open(contest.pairs, fates, contest)
    pairs = pairs[contest.of_one_layer(pairs)]
    visit = contest.brief["visit"].tolist()
    winner = list(range(len(visit)))
    visits_of: dict[int, set[int]] = {}

    def strongest(member: int) -> int:
        while winner[member] != member:
            winner[member] = winner[winner[member]]
            member = winner[member]
        return member

    for a, b in zip(pairs["a"].tolist(), pairs["b"].tolist(), strict=True):
        stronger, weaker = sorted((strongest(a), strongest(b)))
        ours = visits_of.get(stronger) or {visit[stronger]}
        theirs = visits_of.get(weaker) or {visit[weaker]}
        if ours.isdisjoint(theirs):
            winner[weaker] = stronger
            visits_of[stronger] = ours | theirs
            visits_of.pop(weaker, None)

    winners = np.array([strongest(member) for member in range(len(visit))], np.int64)
    lost = winners != np.arange(len(winners))
    fates.lose(contest.rows[lost], contest.rows[winners[lost]], Why.DUPLICATE)
    return winners


def _whole_outlines(winners: Integers, contest: Contest, fetch: Fetch) -> dict[int, shapely.Geometry]:
    """A piece that stands takes the outline of the strongest whole sighting, or else is joined with the others."""
    members = defaultdict(list)
    for member in np.flatnonzero(contest.cut[winners]).tolist():
        members[int(winners[member])].append(member)
    groups = {winner: group for winner, group in members.items() if len(group) > 1}

    rows = np.sort(contest.rows[[member for group in groups.values() for member in group]])
    shapes: dict[int, shapely.Geometry] = {}
    for part, table in fetch(rows):
        shapes.update(zip(rows[part].tolist(), table.geometry.to_numpy(), strict=True))

    outlines = {}
    for winner, group in groups.items():
        pieces = [shapes[row] for row in contest.rows[group].tolist()]
        wholes = [shape for shape, member in zip(pieces, group, strict=True) if not contest.cut[member]]
        outlines[int(contest.rows[winner])] = wholes[0] if wholes else join(pieces)
    return outlines
