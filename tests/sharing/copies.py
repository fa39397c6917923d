"""Looks at a published copy as its readers do."""

import hashlib
import json
import posixpath

import pystac
from typer.testing import CliRunner

from geodet.cli.app import app
from geodet.fetch import files
from geodet.hrefs import is_remote
from geodet.sharing.parcels import Content


class AnywhereIO(pystac.stac_io.DefaultStacIO):
    def read_text_from_href(self, href):
        return files.read(href).decode() if is_remote(href) else super().read_text_from_href(href)


def items_by_pystac(copy):
    return list(pystac.Catalog.from_file(copy.href("catalog.json"), AnywhereIO()).get_items(recursive=True))


def search(copy, *options):
    done = CliRunner().invoke(app, ["search", copy.href(), "--json", *options], catch_exceptions=False)
    return json.loads(done.stdout)["features"]


def contents(copy):
    return {name: copy.read(name) for name in copy.stamps()}


def put(copy, name, content):
    copy.write({name: Content.of_bytes(content)})


def assert_whole(held):
    """`held` is the content of each file. Every link leads somewhere, and every Item has its files as it lists them."""
    for name in [
        name for name in held if name.endswith(("catalog.json", "collection.json", "item.json", "zones.json"))
    ]:
        document = json.loads(held[name])
        home = posixpath.dirname(name)
        for link in document["links"]:
            if link["rel"] in ("child", "item"):
                assert posixpath.normpath(posixpath.join(home, link["href"])) in held
        for asset in document.get("assets", {}).values():
            content = held[posixpath.normpath(posixpath.join(home, asset["href"]))]
            assert asset["file:checksum"] == "1220" + hashlib.sha256(content).hexdigest()
