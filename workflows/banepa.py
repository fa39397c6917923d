"""Makes data/banepa-north, a COCO folder, from the northern half of the Banepa drone mosaic and its footprints."""

import json
from pathlib import Path

import geopandas
import rasterio
import shapely
from rasterio.windows import Window

ROWS = 2048  # The southern half is kept for testing.

out = Path("data/banepa-north")
out.mkdir(exist_ok=True)
with rasterio.open("data/scenes/banepa.tif") as scene:
    width = scene.width
    pixels = scene.read([1, 2, 3], window=Window(0, 0, width, ROWS))
    to_pixels = ~scene.transform
    place = {"crs": scene.crs, "transform": scene.transform}
    footprints = geopandas.read_file("data/scenes/banepa_footprints.geojson").to_crs(scene.crs)
outlines = footprints.affine_transform(to_pixels.to_shapely()).clip_by_rect(0, 0, width, ROWS)
outlines = outlines[outlines.area > 50]
with rasterio.open(out / "north.tif", "w", "GTiff", width, ROWS, 3, dtype="uint8", **place) as north:
    north.write(pixels)
annotations = [
    {
        "id": number,
        "image_id": 1,
        "category_id": 1,
        "bbox": [left, top, right - left, bottom - top],
        "segmentation": [shapely.get_coordinates(outline).ravel().tolist()],
    }
    for number, (outline, (left, top, right, bottom)) in enumerate(zip(outlines, outlines.bounds.values, strict=True))
]
images = [{"id": 1, "file_name": "north.tif", "width": width, "height": ROWS, "event": "banepa"}]
coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "undamaged"}]}
(out / "annotations.json").write_text(json.dumps(coco))
