"""An event's report: the folder that `geodet report` writes, and the parts that the service and `publish` give."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from geopandas import GeoDataFrame

from geodet.publish.formats import write_features
from geodet.report import handover
from geodet.report.account import Account
from geodet.report.destination import check_free, new_report
from geodet.report.event_page import fill_page, omissions
from geodet.report.page import REPORT
from geodet.report.request import ReportRequest


def write_event_report(request: ReportRequest, to: Path, formats: Sequence[str] = ()) -> dict[str, Any]:
    """`formats` are written beside the usual ones. Returns the summary."""
    asked = handover.asked_formats(formats)
    check_free(to, [REPORT, handover.ZONES])
    account = Account(request)
    suffixes = handover.suffixes_for(asked, len(account.buildings))
    names = [REPORT, *handover.file_names(suffixes, account.changes is not None)]
    check_free(to, names)
    with new_report(to, [REPORT, *handover.FILES]) as folder, handover.handing_over(account, folder, suffixes):
        (folder / REPORT).write_text(fill_page(account), "utf-8")
    return _summary(account) | {"folder": str(to), "files": names}


def event_page(request: ReportRequest) -> str:
    """report.html alone. Nothing is written."""
    return fill_page(Account(request))


def event_zones_csv(request: ReportRequest) -> bytes:
    """zones.csv alone."""
    zones = Account(request).zones
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, handover.ZONES)
        write_features(path, [zones])
        return path.read_bytes()


def event_zones(out: Path, collection: str) -> GeoDataFrame | None:
    """The table of zones.csv, which holds no building. None if no run had zones."""
    account = Account(ReportRequest(collection, out))
    return account.zones if account.has_user_zones else None


def _summary(account: Account) -> dict[str, Any]:
    estimate = account.estimate
    changes = None
    if changed := account.changes:
        changes = {"since": changed.since.isoformat(), "basis": changed.basis, **changed.counts_by_kind}
    scheme = None
    if account.scheme:
        scheme = {"column": account.scheme.column, "indicative": True, "terms": account.terms}
    return {
        "collection": account.event.name,
        "title": account.title,
        "made": f"{account.made:%Y-%m-%dT%H:%M:%S.%fZ}",
        "where": account.request.where,
        "counts": account.buildings.class_counts,
        "estimates": estimate.to_json() if estimate else None,
        "estimates_cover": estimate.sentence if estimate else None,
        "reviewed": account.reviewed,
        "unmatched": len(account.unmatched),
        "changes": changes,
        "scheme": scheme,
        "failed": omissions(account.event, "geodet:failed"),
        "problems": account.event.problems,
    }
