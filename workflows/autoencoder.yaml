# geodet pretrain data/xbd/train data/xbd/train-before data/banepa-north --recipe workflows/autoencoder.yaml
extends: ssd-cae.yaml
name: autoencoder
pretrained: null
steps: 600
learning_rate: 0.001
