# For `tracecli distil`. docs/training.md explains each key.
tap: 3.out
conditions: [clean, codec, "random:1"]
copies: 0.8
width: 256
blocks: 4
axes: 384
crop: 96
epochs: 13
batch_size: 8
learning_rate: 0.002
weight_decay: 0.01
clip_norm: 1
