# The last stage adds drawn floods.
extends: keen-first.yaml
name: keen
description: >-
  Grades and outlines each building on its own pixels. A small network glances at all of them, and a ResNet-18 looks
  closely at the doubtful ones and at all in fine imagery.
start_from: trained/keen-fourth
glance:
  name: glance
  augment: {zoom: [0.85, 1.2], colour: 0.55, sensor: 0.4, shatter: 0.02, wither: 0.1, flood: 0.1}
  kinds: {buildings: 0.58, detected: 0.27, mistaken: 0.12, empty: 0.03}
  class_weight: 6
  balance: 0.55
  seed: 5
  steps: 4000
  batch: 64
  optimiser: muon
  learning_rate: 0.0013
close:
  name: close
  augment: {zoom: [0.85, 1.2], colour: 0.55, sensor: 0.4, shatter: 0.02, wither: 0.1, flood: 0.1}
  kinds: {buildings: 0.8, detected: 0.16, mistaken: 0.02, empty: 0.02}
  class_weight: 8
  balance: 0.6
  fine_favour: 1.1
  seed: 5
  steps: 2600
  batch: 48
  optimiser: muon
  learning_rate: 0.0013
known_failures:
  - "`damaged` is the weak class: slight damage is often missed at 0.5 m, and intact houses beside it are doubted."
  - It takes a house in a flooded street for a flooded one, although the water may stop short of it.
  - Most destroyed buildings that it learnt from were burnt. After a tornado it confuses damaged with destroyed.
  - Its fine imagery came from a few cameras and two hurricanes, with few destroyed buildings.
  - Tennis courts and heaps of debris are sometimes kept as buildings when there is no before image.
  - Its probabilities are calibrated on xBD's mix of classes. Where most buildings are hit, they are too mild.
