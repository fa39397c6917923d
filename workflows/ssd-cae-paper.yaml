# The paper's full-size network, augmentation and SGD schedule. It takes hours on a GPU, and is not shipped.
# Its encoder: geodet pretrain IMAGERY --recipe workflows/ssd-cae-paper.yaml --out trained/autoencoder-paper
extends: overhead.yaml
name: ssd-cae-paper
network: {kind: ssd}
pretrained: trained/autoencoder-paper/encoder.safetensors
input_size: 300
crop: 300
augment: {rotate: quarters, zoom: [1, 2], stretch: 0, colour: 0.5, sensor: 0.5}
outline_weight: 0
optimiser: sgd
learning_rate: 0.001
weight_decay: 0.0005
steps: 120000
