"""SAHI's pipeline around geodet's network and runtime, to tell the pipeline's gain from the network's.

Runs in the peer's environment: python -m benchmarks.sahi_on_geodet SCENE SLICE OVERLAP OUT.geojson
"""

import os
import sys

import geopandas
import rasterio
import shapely
from PIL import Image
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction

from geodet.inference.detector import Detector
from geodet.inference.models import DEFAULT, find_model


class Geodet(DetectionModel):
    def load_model(self):
        self.model = Detector(find_model(DEFAULT["overhead"]), threads=os.cpu_count())

    def perform_inference(self, image):
        self._original_predictions = self.model.detect([image])[0]

    def _create_object_prediction_list_from_original_predictions(self, shift_amount_list, full_shape_list):
        boxes = self._original_predictions
        names = self.model.card.classes
        place = {"shift_amount": shift_amount_list[0], "full_shape": full_shape_list[0]}
        rows = zip(boxes.xyxy.tolist(), boxes.label.tolist(), boxes.score.tolist(), strict=True)
        self._object_prediction_list_per_image = [
            [ObjectPrediction(box, label, names[label], score=score, **place) for box, label, score in rows]
        ]


path, side, overlap, out = sys.argv[1:]
side = int(side)
overlap = float(overlap)
Image.MAX_IMAGE_PIXELS = None
with rasterio.open(path) as scene:
    options = {"perform_standard_pred": False, "postprocess_class_agnostic": True, "verbose": 0}
    pixels = scene.read().transpose(1, 2, 0).copy()
    result = get_sliced_prediction(pixels, Geodet(device="cpu"), side, side, overlap, overlap, **options)
    rows = [(p.category.name, p.score.value, shapely.box(*p.bbox.to_xyxy())) for p in result.object_prediction_list]
    frame = geopandas.GeoDataFrame(rows, columns=["class", "score", "geometry"], crs=scene.crs)
    frame.set_geometry(frame.affine_transform(scene.transform.to_shapely())).to_crs(4326).to_file(out)
