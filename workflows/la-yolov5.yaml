# A short second stage, small enough for a CPU: more towns, drawn rubble and drawn floods.
extends: overhead.yaml
name: la-yolov5
description: LA-YOLOv5 (Ghost, CBAM, BiFPN, separable convolutions) with an anchor-free head, for overhead imagery.
start_from: trained/la-yolov5-distilled
data: {data/xbd/train: 0.72, data/xbd/train-before: 0.22, data/drone/towns-train: 0.035, data/banepa-north: 0.025}
finer_m: {data/drone/towns-train: 0.15, data/banepa-north: 0.132}
augment: {zoom: [0.7, 1.15], colour: 0.6, sensor: 0.6, shatter: 0.03, wither: 0.1, flood: 0.06, paste: 0.2}
favour: {damaged: 3}
outline_weight: 0
steps: 1490
batch: 8
crop: 320
learning_rate: 0.0003
training_data: >-
  398 scenes of xBD (Gupta et al. 2019; imagery from the Maxar Open Data Program; CC BY-NC-SA 4.0), from before and
  after eleven disasters, and intact towns from OpenAerialMap and HOTOSM, with footprints by OpenStreetMap contributors
  (ODbL). Because of xBD's licence, the weights are for non-commercial use only.
