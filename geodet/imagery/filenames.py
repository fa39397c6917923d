"""What a file's name says about whether it is imagery."""

from geodet.hrefs import file_name

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png"}
MIXED_SUFFIXES = {".gpkg", ".mbtiles", ".pmtiles", ".kmz"}
"""Containers that hold imagery or vectors."""
RASTER_SUFFIXES = {
    *(".tif", ".tiff", ".gtif", ".gtiff", ".geotiff", ".btf", ".cog"),
    *(".jp2", ".j2k", ".jpx", ".jpf"),
    *(".vrt", ".img", ".ntf", ".nitf", ".pix", ".ers", ".mrf", ".bil", ".bip", ".bsq", ".kea"),
    *(".nc", ".h5", ".hdf", ".ecw", ".sid"),
    *PICTURE_SUFFIXES,
    *MIXED_SUFFIXES,
}
"""What counts as imagery in a folder. Some, such as ECW, cannot be read, and must fail rather than go unnoticed."""
PLACED_SUFFIXES = {".webp", ".bmp", ".gif", ".dat", ".raw", ".bin"}
"""These count only with a sidecar that places them."""
PLACING_SUFFIXES = {".aux.xml", ".wld", ".tfw", ".jgw", ".pgw", ".j2w", ".bpw", ".gfw", ".wpw", ".hdr"}
SIDECAR_SUFFIXES = {".ovr", ".msk", *PLACING_SUFFIXES}
"""Overviews, masks, metadata and world files, which GDAL reads with their image."""
ARCHIVE_SUFFIXES = {".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar"}


def is_sidecar(href: str) -> bool:
    return file_name(href).lower().endswith((*SIDECAR_SUFFIXES, ".prj", ".aux"))


def has_placing_sidecar(href: str, neighbours: set[str]) -> bool:
    """`neighbours` are the hrefs of the files around it, in lower case."""
    stems = (href.lower(), href.lower().rpartition(".")[0])
    return any(stem + ending in neighbours for stem in stems for ending in PLACING_SUFFIXES)
