"""Takes credentials and local folders out of the text that a run publishes."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePath

from geodet.hrefs import is_remote, redact_text

# The folders of an absolute path. What precedes its root tells it from a URL, a relative path or a fraction.
_FOLDERS = re.compile(r"""(?:file://|(?<![^\s'"`(\[=,]))(?:[A-Za-z]:)?[/\\]+(?:[^/\\\s'"`]+[/\\]+)+""")


class Discreet:
    def __init__(self, inputs: Iterable[str]) -> None:
        """Only by knowing the `inputs` can a folder with a space in its name be told from the words around it."""
        paths = {PurePath(href) for href in inputs if not is_remote(href)}
        self._files_named = Counter(path.name for path in paths)
        folders = {Path(folder).absolute() for folder in {path.parent for path in paths}}
        spaced = {str(each) for folder in folders for each in (folder, *folder.parents) if " " in each.name}
        self._spaced_folders = sorted(spaced, key=len, reverse=True)

    def name(self, href: str) -> str:
        """A URL without its credentials. A file's name, with that of its folder if another input shares it."""
        if "://" in href:
            return self.text(href)
        path = PurePath(href)
        if self._files_named[path.name] > 1:
            return PurePath(path.parent.name, path.name).as_posix()
        return path.name or href

    def text(self, message: str) -> str:
        for folder in self._spaced_folders:
            message = message.replace(folder, "/folder")
        return _FOLDERS.sub("", redact_text(message))
