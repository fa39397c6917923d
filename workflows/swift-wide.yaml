# A short second stage, small enough for a CPU: milder changes of colour and scale, drawn rubble and leafless trees.
extends: overhead.yaml
name: swift-wide
description: The second stage of swift. It is not shipped.
start_from: trained/swift-distilled
data: {data/xbd/train: 0.85, data/xbd/train-before: 0.11, data/banepa-north: 0.04}
augment: {zoom: [0.8, 1.3], stretch: 0.05, colour: 0.65, sensor: 0.8, shatter: 0.08, wither: 0.2}
outline_weight: 0
steps: 2600
batch: 12
crop: 256
learning_rate: 0.0003
weight_decay: 0.02
