format: 2
name: small
branches:
  spectrum:
    kind: fingerprint
    parts: [spectrum]
network:
  kind: factored
  experts:
    clean:
      inputs: ['spectrum[0:256]']
      size: 256
      width: 16
      conditions: [clean, noise]
      weights: [1.0, 1.0]
  probes:
    pristine:
      sizes: {'spectrum[0:256]': 256}
    noisy:
      sizes: {'spectrum[0:256]': 256}
    synthesised:
      sizes: {'spectrum[0:256]': 256}
  sources: 5
  factors: {architecture: 2}
  crowd: 8
sources:
- {name: system-0, architecture: a0, dataset: null, clips: 6}
- {name: system-1, architecture: a1, dataset: null, clips: 6}
- {name: system-2, architecture: a0, dataset: null, clips: 6}
- {name: system-3, architecture: a1, dataset: null, clips: 6}
- {name: vocoder-resynthesis, architecture: null, dataset: null, clips: 6}
factors:
  architecture: [a0, a1]
scorer: maxlogit
temperature: 0.1353359876316993
least_ratio: 1.0
calibration: {scale: 1.1503595778352123, offset: 0.21188738164867527, bound: 2.9444389791664403}
recipe: {}
