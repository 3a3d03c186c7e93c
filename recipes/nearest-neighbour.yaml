# A baseline with nothing to train: cosine to each source's nearest training window.
method: neighbours
branches:
  ssl: {kind: w2vbert, taps: ["4.out"]}
conditions: [clean]
