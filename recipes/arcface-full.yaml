# The ArcFace baseline at full size, for a GPU.
extends: prototypes-1-full
targets: arcface
margin: 0.2
scale: 30
