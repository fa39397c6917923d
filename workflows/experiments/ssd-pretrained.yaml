extends: ssd-scratch.yaml
name: ssd-pretrained
pretrained: trained/autoencoder/encoder.safetensors
