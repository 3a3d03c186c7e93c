# Strategy 1 at full size, for a GPU: the usual ResNet18's channels, on whole windows.
extends: prototypes-1
width: 64
stride: [2, 2]
crop_frames: 401
learning_rate: 1.0e-3
