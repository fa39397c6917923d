# The third stage goes on as the second did, above all for the ResNet, which is the slower to learn.
extends: keen-first.yaml
name: keen-third
description: The third stage of keen. It is not shipped.
start_from: trained/keen-second
glance:
  name: glance
  augment: {zoom: [0.85, 1.2], colour: 0.5, sensor: 0.35, shatter: 0.02, wither: 0.1}
  kinds: {buildings: 0.66, detected: 0.2, mistaken: 0.1, empty: 0.04}
  class_weight: 4
  seed: 2
  steps: 100
  batch: 64
  optimiser: muon
  learning_rate: 0.0001
close:
  name: close
  augment: {zoom: [0.85, 1.2], colour: 0.5, sensor: 0.35, shatter: 0.02, wither: 0.1}
  kinds: {buildings: 0.86, detected: 0.1, mistaken: 0.02, empty: 0.02}
  class_weight: 8
  balance: 0.6
  fine_favour: 1.2
  seed: 2
  steps: 3400
  batch: 48
  optimiser: muon
  learning_rate: 0.0022
