# Few-shot detection on automotive parts (Tong Xin et al.): base training. It needs a GPU to
# converge; on a CPU use fewshot_autoparts_small. docs/papers.md has fine-tuning and the ablations.
task: few_shot
extends: null
model:
  name: fewshot_autoparts
  backbone: resnet50
  weights: imagenet
  pyramid: recursive             # or plain
  anchors: guided                # or fixed
  heads: [global, local, patch]  # any of them; [] is a class head
  ways: 1                        # or 2
  shots: 5                       # or 1
train:
  steps: 120000
  batch: 8
  optimizer: {name: sgd, learning_rate: 0.004, momentum: 0.9, weight_decay: 0.0001, clip: 35}
  schedule: {name: drops, warmup: 0.0083, at: [0.9333], factor: 0.1}
  augment: {flip: true, rotate: 5, light: 0.3, crop: true}
