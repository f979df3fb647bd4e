# The few-shot paper's detector at a size that two CPU cores can train: the same parts and losses,
# on MobileNetV4, an eighth as wide, with smaller pictures and fewer regions.
extends: fewshot_autoparts
model:
  backbone: mobilenetv4
  frozen: 5
  frozen_depthwise: true
  size: 160
  width: 32
  ways: 2
  shots: 1
  sampled: 32
  regions: 30
  samples: 1
train:
  minutes: 25
  batch: 4
  average: 0.1
  optimizer: {name: adamw, learning_rate: 0.001, backbone_factor: 0.1, weight_decay: 0.05}
  schedule: {name: cosine, warmup: 0.03}
  augment: {rotate: 0, scale: 0.2, shift: 0.05, crop: false}
