# Defects in mechanical materials with an improved DSSD (Xu Binfeng). It needs a GPU to converge;
# on a CPU use dssd_material_small. docs/papers.md lists the ablations and departures.
task: detect
extends: null
model:
  name: dssd
  backbone: resnet101   # alexnet (with weights: null), vgg16, resnet50
  weights: imagenet
  fixed_statistics: true
  deconvolutions: 3     # 0 is SSD, 5 the original DSSD
  ratios: kmeans        # or fixed
  width: 256
train:
  steps: 40000
  batch: 32
  optimizer: {name: sgd, learning_rate: 0.001, momentum: 0.9, weight_decay: 0.0005}
  schedule: {name: drops, warmup: 0.0125, at: [0.7, 0.875], factor: 0.1}
  augment: {flip: true, rotate: 5, scale: 0.1, shift: 0.05, light: 0.3, zoom_out: 4, crop: true}
gpu:
  train: {xla: true}
