"""Former home of `geodet.fetch`."""

from geodet.fetch.files import read_range as fetch_range
from geodet.fetch.files import version
from geodet.fetch.network import FIX, RETRIES, TIMEOUT_S

__all__ = ["FIX", "RETRIES", "TIMEOUT_S", "fetch_range", "version"]
