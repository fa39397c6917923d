# Halves the width inside the blocks, which saves over a third of the arithmetic, and learns back what that loses.
extends: overhead.yaml
name: swift
description: A small residual backbone under LA-YOLOv5's BiFPN, for overhead imagery. It runs in 8 bits on a CPU.
start_from: trained/swift-wide
teacher: trained/swift-wide
inner_share: 0.5
data: {data/xbd/train: 0.76, data/xbd/train-before: 0.18, data/drone/towns-train: 0.025, data/banepa-north: 0.035}
finer_m: {data/drone/towns-train: 0.15, data/banepa-north: 0.132}
augment: {zoom: [0.8, 1.3], stretch: 0.05, colour: 0.65, sensor: 0.7, shatter: 0.07, wither: 0.15}
favour: {damaged: 3}
outline_weight: 0
steps: 10653
batch: 12
crop: 256
learning_rate: 0.0008
weight_decay: 0.02
training_data: >-
  398 scenes of xBD (Gupta et al. 2019; imagery from the Maxar Open Data Program; CC BY-NC-SA 4.0), from before and
  after eleven disasters, and intact towns from OpenAerialMap and HOTOSM, with footprints by OpenStreetMap contributors
  (ODbL). Because of xBD's licence, the weights are for non-commercial use only.
