format: 3
name: small
branches:
  spectrum:
    kind: fingerprint
    parts: [spectrum]
network:
  kind: ridge
  sizes: {spectrum: 898}
  widths: {spectrum: 12}
  detector: [spectrum]
  probes: [synthetic, pristine-synthetic]
  systems: 5
  sources: 5
  factors: {}
sources:
- {name: system-0, architecture: null, dataset: null, clips: 6, vendor: null, vocoder: null,
  origins: null, resynthesis: false}
- {name: system-1, architecture: null, dataset: null, clips: 6, vendor: null, vocoder: null,
  origins: null, resynthesis: false}
- {name: system-2, architecture: null, dataset: null, clips: 6, vendor: null, vocoder: null,
  origins: null, resynthesis: false}
- {name: system-3, architecture: null, dataset: null, clips: 6, vendor: null, vocoder: null,
  origins: null, resynthesis: false}
- {name: system-4, architecture: null, dataset: null, clips: 6, vendor: null, vocoder: null,
  origins: null, resynthesis: false}
factors: {}
scorer: maxlogit
temperature: 0.28068946906997194
least_ratio: 1.0
calibration: {scale: 0.8433655290669037, offset: -0.07237241553521526, bound: 2.9444389791664403}
recipe: {}
