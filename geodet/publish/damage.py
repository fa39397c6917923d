"""What reading a run folder raises when it was cut short, or edited by hand."""

from pathlib import Path

import pyarrow as pa
from shapely.errors import ShapelyError

from geodet.errors import GeodetError

DAMAGE = (GeodetError, OSError, ValueError, LookupError, TypeError, AttributeError, pa.ArrowException, ShapelyError)


def cause_of(error: Exception) -> str:
    return f"{error.cause} ({Path(error.where).name})" if isinstance(error, GeodetError) else repr(error)
