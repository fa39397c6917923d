kind: grader
name: keen-first
description: The first stage of keen, which learns outlines above all. It is not shipped.
detector: swift
teacher: facebook/dinov2-small
data:
  - {path: data/xbd/train, before: data/xbd/train-before, resolution_m: 0.46, share: 0.84}
  - {path: data/drone/irma-train, resolution_m: 0.08, share: 0.035, outlines: false, held_out: 0.2}
  - {path: data/drone/flood-train, resolution_m: 0.135, share: 0.065, held_out: 0.15}
  - {path: data/drone/towns-train, resolution_m: 0.15, share: 0.035}
  - {path: data/banepa-north, resolution_m: 0.132, share: 0.025}
  - {path: data/xbd/val, before: data/xbd/val-before, resolution_m: 0.46, held_out: 1}
glance:
  name: glance
  network: {backbone: residual, side: 96, margin_m: 10}
  pretrained: swift
  augment: {zoom: [0.8, 1.25], colour: 0.75, sensor: 0.8, shatter: 0.04, wither: 0.1}
  steps: 8000
  batch: 64
  optimiser: muon
  learning_rate: 0.002
close:
  name: close
  network: {backbone: resnet18, side: 112, margin_m: 6}
  pretrained: timm/resnet18.a1_in1k
  fine_favour: 1.4
  augment: {zoom: [0.8, 1.25], colour: 0.75, sensor: 0.8, shatter: 0.04, wither: 0.1}
  steps: 1700
  batch: 48
  optimiser: muon
  learning_rate: 0.005
licence: CC-BY-NC-SA-4.0
training_data: >-
  398 scenes of xBD (Gupta et al. 2019; imagery from the Maxar Open Data Program; CC BY-NC-SA 4.0); FloodNet frames
  (Rahnemoonfar et al. 2021; CC BY-SA 4.0); model-labelled chips of Sint Maarten after Hurricane Irma (imagery from the
  Netherlands Red Cross, terms not stated); and intact towns from OpenAerialMap and HOTOSM, with footprints by
  OpenStreetMap contributors (ODbL). Because of xBD's licence, the weights are for non-commercial use only.
