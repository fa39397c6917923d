"""Pages and pictures, made from finished results."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from geodet.errors import InputError

Place = str | os.PathLike[str]


def report(
    collection: str,
    to: Place,
    *,
    out: Place = "geodet-out",
    zones: object = None,
    footprints: object = None,
    since: str | datetime | None = None,
    scheme: Place | None = None,
    where: str | None = None,
    title: str | None = None,
    formats: Sequence[str] = (),
) -> dict[str, Any]:
    """Do what `geodet report` does, and return what its `--json` prints. Vectors may be GeoDataFrames."""
    from geodet.hrefs import refuse_url_as_out
    from geodet.report.event import write_event_report
    from geodet.report.request import ReportRequest
    from geodet.vectors.source import VectorSource

    def source(option: str, value: object) -> VectorSource | None:
        try:
            return None if value is None else VectorSource.of(value)
        except ValueError as error:
            raise InputError(option, str(error), "Give a vector file") from None

    if not os.fspath(to).strip():
        raise InputError("--to", "is blank", "Name the folder to write in")
    refuse_url_as_out(to, "`to`")
    refuse_url_as_out(out, "`out`")
    request = ReportRequest(
        collection.rstrip("/"),
        Path(out).expanduser(),
        zones=source("--zones", zones),
        footprints=source("--footprints", footprints),
        since=since.isoformat() if isinstance(since, datetime) else since,
        scheme=None if scheme is None else os.fspath(scheme),
        where=where,
        title=title,
    )
    return write_event_report(request, Path(to).expanduser(), [formats] if isinstance(formats, str) else formats)
