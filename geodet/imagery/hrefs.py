"""Former home of `geodet.hrefs`."""

from geodet.hrefs import file_name, is_remote, redact, suffix

__all__ = ["file_name", "is_remote", "redact", "suffix"]
