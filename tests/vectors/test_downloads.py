"""Vector files as people download them."""

import gzip
import json
import shutil

import geopandas
import pandas as pd
import pyarrow
import pyarrow.parquet
import pyogrio
import pytest
import shapely

from geodet.config import Settings
from geodet.errors import InputError
from geodet.vectors.labels import read_labels
from geodet.vectors.read import read_area, read_zones
from geodet.vectors.source import VectorSource
from tests.vectors.made import ON_THE_IMAGERY, SOUTH, WEST, footprints, lots, street, wards, write


def zones(source):
    return read_zones(VectorSource.of(source))["name"].tolist()


def lines(table):
    return "\n".join(map(json.dumps, table.iterfeatures(drop_id=True))).encode()


def test_microsofts_tiles(tmp_path):
    for number, part in enumerate([street()[:2], street()[2:]]):
        (tmp_path / f"part-{number}.csv.gz").write_bytes(gzip.compress(lines(part)))
    assert lots(tmp_path / "part-0.csv.gz") == [10, 11]
    assert lots(tmp_path) == lots(tmp_path / "*.csv.gz") == ON_THE_IMAGERY


@pytest.mark.parametrize("header", [True, False])
def test_googles_tiles(tmp_path, header):
    table = pd.concat([street(), street(west=86)])
    columns = {"latitude": SOUTH, "longitude": table.bounds.minx, "area_in_meters": 109.4, "confidence": 0.8}
    table = table.assign(**columns, full_plus_code="7MV7JG22+22")[[*columns, "geometry", "full_plus_code"]]
    held = footprints(write(table, tmp_path / "39f_buildings.csv.gz", header=header)).table
    assert held["confidence"].tolist() == [0.8] * 3


def test_a_spreadsheet_with_wkt(tmp_path):
    table = street().assign(code="007").rename_geometry("outline")
    path = write(table, tmp_path / "a.csv", sep=";", encoding="utf-8-sig", lineterminator="\r\n")
    path.write_bytes(path.read_bytes() + b";;\r\n  \r\n")
    held = footprints(path).table
    assert (held["lot"].tolist(), held["code"][0]) == (ON_THE_IMAGERY, "007")


@pytest.mark.parametrize("encode", [shapely.to_wkb, shapely.to_wkt, lambda shapes: shapely.to_wkb(shapes, hex=True)])
def test_plain_parquet_is_in_degrees_if_its_values_fit(tmp_path, encode):
    def plain(table):
        columns = {"lot": table["lot"], "geom": encode(table.geometry.to_numpy())}
        pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
        return tmp_path / "a.parquet"

    assert lots(plain(street())) == ON_THE_IMAGERY
    with pytest.raises(InputError, match="has no CRS"):
        lots(plain(street().to_crs(32645)))


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
def test_a_second_geometry_column_is_kept_as_text(tmp_path, encoding):
    table = street().assign(door=street().representative_point())
    held = footprints(write(table, tmp_path / "a.parquet", geometry_encoding=encoding)).table
    assert held["lot"].tolist() == ON_THE_IMAGERY and held["door"][0].startswith("POINT")


@pytest.mark.parametrize("index", [pd.Index([5, 3, 9, 1], name="id"), pd.RangeIndex(5, 13, 2, name="id")])
def test_an_index_is_a_column(tmp_path, index):
    held = footprints(write(street(4).set_axis(index), tmp_path / "a.parquet", row_group_size=2)).table
    assert held["id"].tolist() == index[:3].tolist()
    assert list(footprints(write(street()[::-1].iloc[[7, 1, 2]], tmp_path / "b.parquet")).table)[1:-1] == ["lot"]


@pytest.mark.parametrize("name", ["a;b.shp", "urgent!/a.gpkg", "a #1 [2].geojson", "x::y.fgb"])
def test_any_name(tmp_path, name):
    target = tmp_path / "named" / name
    target.parent.mkdir(parents=True)
    for part in write(street(), tmp_path / f"plain/a{target.suffix}").parent.iterdir():
        shutil.copy(part, target.with_suffix(part.suffix))
    assert sorted(lots(target)) == ON_THE_IMAGERY


def test_arcs_are_read_as_polygons(tmp_path):
    circle = f"CURVEPOLYGON (CIRCULARSTRING ({WEST} {SOUTH}, {WEST + 0.0001} {SOUTH}, {WEST} {SOUTH}))"
    (tmp_path / "a.csv").write_text(f'lot,WKT\n7,"{circle}"\n')
    with pyogrio.open_arrow(tmp_path / "a.csv", columns=["lot"]) as (_, stream):
        options = {"geometry_name": "wkb_geometry", "geometry_type": "Unknown", "crs": "EPSG:4326"}
        pyogrio.write_arrow(stream, tmp_path / "a.gpkg", **options)
    assert footprints(tmp_path / "a.gpkg").table.geom_type.tolist() == ["Polygon"]


@pytest.fixture
def download(tmp_path):
    """As a mapping agency packs it."""
    folder = tmp_path / "download"
    write(street(), folder / "Data/Structures.shp")
    write(wards("a", "b"), folder / "Data/Admin/adm3.shp")
    write(street().set_geometry(street().exterior), folder / "Data/roads.geojson")
    (folder / "metadata.json").write_text('{"title": "Town"}')
    (folder / "codes.csv").write_text("code,meaning\n1,house\n")
    (folder / "__MACOSX").mkdir()
    (folder / "__MACOSX/Structures.shp").write_text("left by macOS")
    return folder


@pytest.mark.parametrize("form", ["folder", "SHP.ZIP", "no suffix", "web", "web zip", "s3"])
def test_each_purpose_finds_its_layer_in_a_delivery(download, tmp_path, form, web, request):
    packed = shutil.make_archive(tmp_path / "packed", "zip", download)
    if form == "s3":
        for path in filter(lambda path: path.is_file(), download.rglob("*")):
            request.getfixturevalue("s3")(path, f"town/{path.relative_to(download)}")
    shutil.rmtree(download / "__MACOSX")
    shutil.copytree(download, web.folder / "town", dirs_exist_ok=True)
    source = {
        "folder": download,
        "SHP.ZIP": shutil.copy(packed, tmp_path / "TOWN.SHP.ZIP"),
        "no suffix": shutil.copy(packed, tmp_path / "export"),
        "web": f"{web.url}/plain/town/",
        "web zip": f"{web.url}/signed/packed.zip?token=secret",
        "s3": "s3://imagery/town",
    }[form]
    shutil.copy(packed, web.folder)
    found = footprints(source)
    assert found.table["lot"].tolist() == ON_THE_IMAGERY
    assert found.notes[0].startswith("The footprints are the layer Data/Structures.shp of")
    assert "secret" not in found.notes[0] and str(tmp_path) not in found.notes[0]
    assert zones(source) == zones(f"{source}::ADM3") == ["a", "b"]


def test_a_runs_own_geopackage(tmp_path):
    path = write(wards("a"), tmp_path / "detections.gpkg", layer="coverage")
    write(street(2), path, layer="detections")
    write(wards("b", "c"), path, layer="zones")
    assert (lots(path), zones(path)) == ([10, 11], ["b", "c"])
    write(street(1), path, layer="unmatched")
    write(street(), path, layer="buildings")
    assert lots(path) == ON_THE_IMAGERY
    assert len(read_labels(VectorSource.of(path)).table) == 8


def test_several_layers_that_fit_are_listed_and_can_be_named(tmp_path):
    path = write(wards("country"), tmp_path / "a.gpkg", layer="ADM_0")
    write(wards("west", "east"), path, layer="ADM_1")
    for source, cause in {path: "several layers", f"{path}::ADM_2": "no such layer"}.items():
        with pytest.raises(InputError, match=f"{cause}.*ADM_0, ADM_1"):
            zones(source)
    with pytest.raises(InputError, match=r"no layer that looks like footprints.*ADM_0, ADM_1"):
        footprints(path)
    assert zones(f"{path}::ADM_1") == ["west", "east"]
    assert zones(f"{path}::*") == ["country", "west", "east"]


def test_the_folders_of_a_kml_file_are_one_area(tmp_path):
    write(wards("a"), tmp_path / "a.kml", layer="north", driver="LIBKML")
    write(wards("a", "b")[1:], tmp_path / "a.kml", layer="south", driver="LIBKML", append=True)
    assert read_area(VectorSource.of(tmp_path / "a.kml")).area == pytest.approx(2 * 0.01 * 0.011)


def osm_xml():
    """A house, a car park, a road, and a ward inside a town."""
    tags = [
        {"building": "house"},
        {"amenity": "parking"},
        {"highway": "residential"},
        {"boundary": "administrative", "admin_level": "8", "name": "Town"},
        {"boundary": "administrative", "admin_level": "10", "name": "Ward"},
    ]
    shapes = [*street(3).geometry, *wards("a", "b").geometry]
    nodes = ways = ""
    for way, (shape, own) in enumerate(zip(shapes, tags, strict=True), 1):
        for corner, (x, y) in enumerate(shape.exterior.coords[:4]):
            nodes += f'<node id="{way}{corner}" lon="{x}" lat="{y}"/>\n'
        ways += f'<way id="{way}">' + "".join(f'<nd ref="{way}{corner % 4}"/>' for corner in range(5))
        ways += "".join(f'<tag k="{key}" v="{value}"/>' for key, value in own.items()) + "</way>\n"
    return f'<?xml version="1.0"?>\n<osm version="0.6">\n{nodes}{ways}</osm>'


def test_an_openstreetmap_extract_has_buildings_and_levels_of_boundaries(tmp_path):
    (tmp_path / "map.osm").write_text(osm_xml())
    assert footprints(tmp_path / "map.osm").table["building"].tolist() == ["house"]
    with pytest.raises(InputError, match="admin_level_8, admin_level_10"):
        zones(tmp_path / "map.osm")
    assert zones(f"{tmp_path}/map.osm::admin_level_10") == ["Ward"]


@pytest.fixture(scope="module")
def release(web):
    """Overture's layout: 8 row groups of 500 houses in each of two files, and the parts of buildings beside them."""
    theme = web.folder / "release/theme=buildings"
    for number in range(2):
        streets = [street(500, south=SOUTH + 0.01 * (8 * number + group)) for group in range(8)]
        path = theme / f"type=building/part-{number}.zstd.parquet"
        write(pd.concat(streets, ignore_index=True), path, write_covering_bbox=True, row_group_size=500)
    write(street(), theme / "type=building_part/part-0.zstd.parquet")
    return theme.parent


@pytest.mark.parametrize("below", ["", "theme=buildings/type=building/"])
def test_overture_on_a_disk_a_web_server_and_s3(release, web, s3, below):
    for path in release.rglob("*.parquet"):
        s3(path, str(path.relative_to(web.folder)))
    for top in release, f"{web.url}/plain/release", "s3://imagery/release":
        found = footprints(f"{top}/{below}")
        assert (found.table["lot"].tolist(), found.notes) == (ON_THE_IMAGERY, ())
    assert lots("s3://imagery/release/*/type=building/*") == ON_THE_IMAGERY


def test_only_the_row_groups_near_the_imagery_are_fetched(release, web):
    web.requests()
    footprints(f"{web.url}/plain/release/theme=buildings/type=building/")
    log = web.requests()
    for number, groups_wanted in enumerate([1, 0]):
        path = release / f"theme=buildings/type=building/part-{number}.zstd.parquet"
        first_unwanted = pyarrow.parquet.read_metadata(path).row_group(groups_wanted).column(0).dictionary_page_offset
        ranges = [request["range"][6:].split("-") for request in log if request["path"].endswith(path.name)]
        # The footer is asked for as the last 64 KB.
        stops = [int(last) for _, last in ranges if int(last) < path.stat().st_size - 1]
        assert max(stops) < first_unwanted


def test_parquet_on_a_server_without_ranges_is_downloaded(web):
    write(street(), web.folder / "a.parquet")
    assert lots(f"{web.url}/whole/a.parquet") == ON_THE_IMAGERY


@pytest.mark.parametrize("kept", [0.6, 0.97])
@pytest.mark.parametrize(
    "cut", ["a.shp", "a.dbf", "a.shx", "a.gpkg", "a.fgb", "a.geojson", "a.geojsonl", "a.parquet", "a.csv", "a.csv.gz"]
)
def test_a_truncated_file_is_refused_even_if_the_imagery_lies_on_its_start(tmp_path, cut, kept):
    path = write(street(200), tmp_path / cut.replace(".dbf", ".shp").replace(".shx", ".shp"))
    whole = (tmp_path / cut).read_bytes()
    (tmp_path / cut).write_bytes(whole[: int(len(whole) * kept) - 7])
    with pytest.raises(InputError, match="download it again"):
        footprints(path)


@pytest.mark.parametrize("name", ["a.zip", "a.csv.gz", "a.osm", "a.osm.pbf", "a.kml", "a.gml"])
def test_other_truncated_downloads_are_refused(tmp_path, name, request):
    if name == "a.zip":
        shutil.make_archive(tmp_path / "a", "zip", write(street(), tmp_path / "in/a.shp").parent)
    elif name == "a.csv.gz":
        (tmp_path / name).write_bytes(gzip.compress(lines(street(200))))
    elif name == "a.osm":
        (tmp_path / name).write_text(osm_xml())
    elif name == "a.osm.pbf":
        shutil.copyfile(request.getfixturevalue("data") / "vectors/kotka.osm.pbf", tmp_path / name)
    else:
        write(street(200), tmp_path / name, driver={"a.kml": "LIBKML", "a.gml": "GML"}[name])
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(len(whole) * 0.9)])
    with pytest.raises(InputError, match="download it again"):
        footprints(tmp_path / name, None)


def test_a_partition_that_is_still_downloading_is_refused(tmp_path):
    write(street(), tmp_path / "part-0.parquet")
    (tmp_path / "part-1.parquet.crdownload").touch()
    with pytest.raises(InputError, match="unfinished download"):
        footprints(tmp_path)


def test_a_null_coordinate_and_a_servers_first_page_are_refused(tmp_path):
    document = json.loads(street().to_json())
    for mark in {"exceededTransferLimit": True}, {"numberMatched": 9}, {"links": [{"rel": "next", "href": "2"}]}:
        (tmp_path / "page.geojson").write_text(json.dumps(document | mark))
        with pytest.raises(InputError, match="only the first page"):
            footprints(tmp_path / "page.geojson")
    document["features"][1]["geometry"]["coordinates"][0][2][1] = None
    (tmp_path / "null.geojson").write_text(json.dumps(document))
    with pytest.raises(InputError, match="coordinate that is null"):
        footprints(tmp_path / "null.geojson")


def test_settings_hold_a_source_and_show_no_credential():
    class Options(Settings):
        zones: VectorSource

    options = Options.parse({"zones": "https://me:secret@[::1]:8080/a.gpkg?sig=secret::wards"}, "options")
    assert (options.zones.layer, options.zones.name) == ("wards", "a.gpkg::wards")
    assert "secret" not in options.model_dump_json() + repr(options)
    for url in "http://[::1]/a.gpkg", "http://me:a::b@host/a.gpkg", "http://host/a.gpkg?ip=::1&sig=secret":
        assert VectorSource.of(url).href == url
    assert isinstance(Options(zones=street().geometry).zones.table, geopandas.GeoDataFrame)
    for value in "", 7:
        with pytest.raises(InputError, match="`zones`: is"):
            Options.parse({"zones": value}, "options")
