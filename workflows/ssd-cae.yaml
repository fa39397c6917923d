extends: overhead.yaml
name: ssd-cae
description: SSD300 on a narrow VGG16 that was pretrained as an autoencoder, for overhead imagery.
network: {kind: ssd, width: 0.375, batch_norm: true, min_scale: 0.055, max_scale: 0.5, easy_negatives: 10}
pretrained: trained/autoencoder/encoder.safetensors
input_size: 300
crop: 300
outline_weight: 2
steps: 4179
learning_rate: 0.002
