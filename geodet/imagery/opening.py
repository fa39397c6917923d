"""Opens a raster so that none of its parts is missed.

When a response is cut short, GDAL does not ask again, and may silently go without a mask, an overview or a sidecar.
"""

from rasterio.io import DatasetReader

from geodet.fetch import files, network
from geodet.hrefs import is_remote
from geodet.imagery.gdal import open_dataset
from geodet.imagery.parts import files_of


def open_whole(href: str, untrusted: bool, overview: int | None = None) -> DatasetReader:
    """Inside `guard`. A remote raster is opened until it has shown the same parts twice running."""
    dataset = open_dataset(href, untrusted, overview)
    if not is_remote(href):
        return dataset
    for _ in range(network.RETRIES):
        with dataset:  # Closed first, because GDAL keeps a bad answer for as long as the file is open.
            earlier = _parts(dataset)
        break_step(href)
        dataset = open_dataset(href, untrusted, overview)
        if _parts(dataset) == earlier:
            return dataset
    dataset.close()
    raise OSError("the server keeps cutting its answers short")


def break_step(href: str) -> None:
    """One more request keeps a fault that recurs regularly from striking two attempts alike."""
    files.version(files_of(href)[0])


def _parts(dataset: DatasetReader) -> object:
    overviews = dataset.overviews(1) if dataset.count else None
    return dataset.mask_flag_enums, overviews, dataset.files, dataset.transform, dataset.crs
