# Diode glass-shell defects with MobileNetV2 and Leaky ReLU (Hama, Ren, Zhang and Zhang).
# docs/papers.md lists where this departs from the paper's text.
task: classify
extends: null
data: {drawn: glass}
model: {name: mobilenetv2_diode, size: 224, activation: leaky_relu, slope: 0.1, weights: null}
train:
  epochs: 60
  batch: 16
  average: 0.1
  # The paper's own rate and penalty are in mobilenetv2_diode_stated.yaml.
  optimizer: {name: sgd, learning_rate: 0.01, momentum: 0.9, l2: 4.0e-5}
  schedule: {name: exponential, factor: 0.99, every: 10}
  augment: {rotate: 15, scale: 0.2, shift: 0.05}
