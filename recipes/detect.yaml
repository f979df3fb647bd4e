# The default for boxed defects: tfdefect train detect --data parts/
# Every recipe with `task: detect` starts from these values, unless it says `extends: null`.
task: detect
extends: null
model: {name: mobilenetv4, weights: imagenet, frozen: 3, frozen_depthwise: true, width: 64}
train:
  batch: 16
  balance: 0.5
  average: 0.1
  optimizer: {name: adamw, learning_rate: 0.003, backbone_factor: 0.4, weight_decay: 0.05, clip: 10}
  schedule: {name: cosine, warmup: 0.03}
  augment: {flip: true, scale: 0.3, shift: 0.05, light: 0.25, varied: true}
gpu:
  model: {frozen: 0, frozen_depthwise: false}
  train: {batch: 32}
