"""What a file's name says about whether it is imagery."""

from geodet.hrefs import file_name

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png"}
RASTER_SUFFIXES = {".tif", ".tiff", ".jp2", ".j2k", ".vrt", ".img", ".ntf", ".nitf", ".ecw", ".sid", *PICTURE_SUFFIXES}
"""What counts as imagery in a folder. ECW and MrSID cannot be read, and must fail rather than go unnoticed."""
SIDECAR_SUFFIXES = {".ovr", ".msk", ".aux.xml", ".wld", ".tfw", ".jgw", ".pgw", ".j2w"}
"""Overviews, masks, metadata and world files, which GDAL reads with their image."""


def is_sidecar(href: str) -> bool:
    return file_name(href).lower().endswith((*SIDECAR_SUFFIXES, ".prj", ".aux"))
