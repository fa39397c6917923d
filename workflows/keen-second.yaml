# The second stage dwells on the classes, with milder blur and colour, which hide slight damage.
extends: keen-first.yaml
name: keen-second
description: The second stage of keen. It is not shipped.
start_from: trained/keen-first
glance:
  name: glance
  augment: {zoom: [0.85, 1.2], colour: 0.5, sensor: 0.35, shatter: 0.02, wither: 0.1}
  kinds: {buildings: 0.66, detected: 0.2, mistaken: 0.1, empty: 0.04}
  class_weight: 4
  seed: 1
  steps: 4000
  batch: 64
  optimiser: muon
  learning_rate: 0.001
close:
  name: close
  augment: {zoom: [0.85, 1.2], colour: 0.5, sensor: 0.35, shatter: 0.02, wither: 0.1}
  kinds: {buildings: 0.86, detected: 0.1, mistaken: 0.02, empty: 0.02}
  class_weight: 8
  balance: 0.6
  fine_favour: 1.2
  seed: 1
  steps: 3000
  batch: 48
  optimiser: muon
  learning_rate: 0.003
