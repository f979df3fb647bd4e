# Pipeline weld defects with an improved ResNet-50 (Zhang, Wang, Wang and Yang).
# Each addition has a switch; without all three it is the plain ResNet-50. See docs/papers.md.
task: classify
extends: null
model:
  name: deformable_resnet_weld
  size: 128
  weights: imagenet
  deformable: true
  fusion: true
  separable: true
train:
  epochs: 200
  batch: 32
  optimizer: {name: sgd, learning_rate: 0.001, offset_factor: 0.1, momentum: 0.9, weight_decay: 1.0e-4}
  schedule: {name: cosine}
  augment: {flip: true, rotate: 10}
gpu:
  train: {xla: true}
