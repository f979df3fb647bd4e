# The default for class folders: tfdefect train classify --data parts/
# Every recipe with `task: classify` starts from these values, unless it says `extends: null`.
task: classify
extends: null
model: {name: mobilenetv4, weights: imagenet, frozen_depthwise: true}
train:
  batch: 16
  balance: 0.5
  label_smoothing: 0.05
  average: 0.1
  optimizer: {name: adamw, learning_rate: 0.003, backbone_factor: 0.15, weight_decay: 0.05}
  schedule: {name: cosine, warmup: 0.05}
  augment: {flip: true, scale: 0.4, whole: true, light: 0.4, varied: true, blend: 0.5}
gpu:
  model: {frozen_depthwise: false}
  train: {batch: 32}
