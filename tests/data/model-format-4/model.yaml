format: 4
name: small-adapted
branches:
  spectrum:
    kind: fingerprint
    parts: [spectrum]
network:
  kind: adapted
  base:
    kind: ridge
    sizes: {spectrum: 898}
    widths: {spectrum: 12}
    detector: [spectrum]
    probes: [synthetic, pristine-synthetic]
    systems: 5
    sources: 5
    factors: {}
  width: 12
  columns: [5, 6]
  sources: 7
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
- {name: ours-62, architecture: null, dataset: null, clips: 6, vendor: null, vocoder: null,
  origins: null, resynthesis: false}
- {name: ours-63, architecture: null, dataset: null, clips: 6, vendor: null, vocoder: null,
  origins: null, resynthesis: false}
factors: {}
scorer: maxlogit
temperature: 0.28068946906997194
least_ratio: 1.0
calibration: {scale: 0.20900730805700346, offset: 0.4305010432292497, bound: 3.4339872044851463}
recipe: {}
