format: 1
name: tiny
branches:
  spectrum:
    kind: fingerprint
    parts: [cepstrum]
network:
  kind: factored
  experts:
    only:
      inputs: [spectrum]
      size: 240
      width: 24
      conditions: [clean]
      weights: [1.0, 1.0]
  probes: {}
  sources: 4
  factors: {}
  crowd: 4
sources:
- {name: system-0, architecture: null, dataset: null, clips: 7}
- {name: system-1, architecture: null, dataset: null, clips: 7}
- {name: system-2, architecture: null, dataset: null, clips: 7}
- {name: system-3, architecture: null, dataset: null, clips: 7}
factors: {}
scorer: maxlogit
temperature: 0.13533590278946175
least_ratio: 1.0
calibration: null
recipe: {}
