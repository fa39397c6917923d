# The fourth stage gives the glance a smaller chip, which is a third cheaper and as good on val.
extends: keen-first.yaml
name: keen-fourth
description: The fourth stage of keen. It is not shipped.
start_from: trained/keen-third
glance:
  name: glance
  network: {backbone: residual, side: 80, margin_m: 8}
  augment: {zoom: [0.85, 1.2], colour: 0.55, sensor: 0.4, shatter: 0.02, wither: 0.1}
  kinds: {buildings: 0.58, detected: 0.27, mistaken: 0.12, empty: 0.03}
  class_weight: 6
  balance: 0.55
  seed: 4
  steps: 11000
  batch: 64
  optimiser: muon
  learning_rate: 0.002
close:
  name: close
  augment: {zoom: [0.85, 1.2], colour: 0.55, sensor: 0.4, shatter: 0.02, wither: 0.1}
  kinds: {buildings: 0.8, detected: 0.16, mistaken: 0.02, empty: 0.02}
  class_weight: 8
  balance: 0.6
  fine_favour: 1.1
  seed: 3
  steps: 2800
  batch: 48
  optimiser: muon
  learning_rate: 0.0025
