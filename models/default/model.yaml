format: 5
name: default
branches:
  spectrum:
    kind: fingerprint
    parts: [spectrum]
  texture:
    kind: fingerprint
    parts: [texture, phase, cepstrum, pulses, coupling, correlation]
  ripple:
    kind: fingerprint
    parts: [ripple]
  ssl:
    kind: w2vbert
    taps: [4.hidden, 4.spread]
  quarters:
    kind: w2vbert
    taps: [4.hidden, 4.spread]
    over: quarters
network:
  kind: adapted
  base:
    kind: ridge
    sizes: {spectrum: 898, texture: 2552, ripple: 1025, ssl: 8192}
    widths: {spectrum: 898, texture: 768, ripple: 1025, ssl: 1792}
    detector: [ssl, texture]
    probes: [pristine, speech, synthetic, pristine-synthetic]
    systems: 161
    sources: 108
    factors: {vendor: 5, vocoder: 17, architecture: 18, dataset: 6}
    quartered: ssl
  width: 4483
  columns: []
  sources: 108
sources:
- {name: amazon-polly, architecture: null, dataset: null, clips: 79, vendor: amazon,
  vocoder: null, origins: 21, resynthesis: false}
- {name: ardit, architecture: lm-diffusion, dataset: libritts, clips: 52, vendor: null,
  vocoder: bigvgan, origins: 2, resynthesis: false}
- {name: baidu-neural-voice-cloning, architecture: null, dataset: null, clips: 12,
  vendor: baidu, vocoder: griffin-lim, origins: 1, resynthesis: false}
- {name: bark, architecture: codec-lm, dataset: null, clips: 62, vendor: suno, vocoder: encodec,
  origins: 8, resynthesis: false}
- {name: bigvgan-resynthesis, architecture: resynthesis, dataset: null, clips: 30,
  vendor: null, vocoder: bigvgan, origins: 3, resynthesis: true}
- {name: cartesia, architecture: null, dataset: null, clips: 79, vendor: cartesia,
  vocoder: null, origins: 8, resynthesis: false}
- {name: cfvoc-resynthesis, architecture: resynthesis, dataset: null, clips: 10, vendor: null,
  vocoder: null, origins: 1, resynthesis: true}
- {name: chatterbox, architecture: lm-diffusion, dataset: null, clips: 41, vendor: resemble,
  vocoder: hiftnet, origins: 10, resynthesis: false}
- {name: clam-tts, architecture: codec-lm, dataset: null, clips: 12, vendor: null,
  vocoder: bigvgan, origins: 1, resynthesis: false}
- {name: coqui-fastpitch-vctk, architecture: fastspeech, dataset: vctk, clips: 70,
  vendor: coqui, vocoder: hifigan, origins: 1, resynthesis: false}
- {name: coqui-vits-vctk, architecture: vits, dataset: vctk, clips: 35, vendor: coqui,
  vocoder: hifigan, origins: 1, resynthesis: false}
- {name: cosyvoice, architecture: lm-diffusion, dataset: null, clips: 113, vendor: alibaba,
  vocoder: hiftnet, origins: 11, resynthesis: false}
- {name: dac-resynthesis, architecture: resynthesis, dataset: null, clips: 42, vendor: null,
  vocoder: dac, origins: 4, resynthesis: true}
- {name: deepgram, architecture: null, dataset: null, clips: 35, vendor: deepgram,
  vocoder: null, origins: 7, resynthesis: false}
- {name: dia, architecture: codec-lm, dataset: null, clips: 25, vendor: nari-labs,
  vocoder: dac, origins: 2, resynthesis: false}
- {name: diffgan-tts-vctk, architecture: diffusion, dataset: vctk, clips: 14, vendor: null,
  vocoder: hifigan, origins: 1, resynthesis: false}
- {name: ditto-tts, architecture: diffusion, dataset: null, clips: 7, vendor: null,
  vocoder: bigvgan, origins: 1, resynthesis: false}
- {name: dots-tts, architecture: null, dataset: null, clips: 12, vendor: null, vocoder: null,
  origins: 1, resynthesis: false}
- {name: e1-tts, architecture: flow-matching, dataset: null, clips: 60, vendor: null,
  vocoder: bigvgan, origins: 1, resynthesis: false}
- {name: e2-tts, architecture: flow-matching, dataset: null, clips: 7, vendor: null,
  vocoder: vocos, origins: 3, resynthesis: false}
- {name: elevenlabs, architecture: null, dataset: null, clips: 288, vendor: elevenlabs,
  vocoder: null, origins: 41, resynthesis: false}
- {name: encodec-resynthesis, architecture: resynthesis, dataset: null, clips: 78,
  vendor: null, vocoder: encodec, origins: 5, resynthesis: true}
- {name: espeak-ng, architecture: formant, dataset: null, clips: 68, vendor: null,
  vocoder: null, origins: 2, resynthesis: false}
- {name: f5-tts, architecture: flow-matching, dataset: null, clips: 173, vendor: null,
  vocoder: vocos, origins: 25, resynthesis: false}
- {name: festival-diphone, architecture: concatenative, dataset: null, clips: 54,
  vendor: null, vocoder: null, origins: 2, resynthesis: false}
- {name: festival-hts-slt, architecture: parametric, dataset: cmu-arctic, clips: 20,
  vendor: null, vocoder: mlsa, origins: 1, resynthesis: false}
- {name: festival-mbrola, architecture: concatenative, dataset: null, clips: 27, vendor: null,
  vocoder: null, origins: 1, resynthesis: false}
- {name: firered-tts, architecture: lm-diffusion, dataset: null, clips: 12, vendor: null,
  vocoder: bigvgan, origins: 1, resynthesis: false}
- {name: fish-speech, architecture: codec-lm, dataset: null, clips: 41, vendor: fish-audio,
  vocoder: null, origins: 7, resynthesis: false}
- {name: flashspeech, architecture: diffusion, dataset: null, clips: 16, vendor: null,
  vocoder: null, origins: 1, resynthesis: false}
- {name: flite, architecture: parametric, dataset: null, clips: 103, vendor: null,
  vocoder: mlsa, origins: 2, resynthesis: false}
- {name: freecodec-resynthesis, architecture: resynthesis, dataset: null, clips: 12,
  vendor: null, vocoder: null, origins: 1, resynthesis: true}
- {name: freecodec-vc, architecture: null, dataset: null, clips: 12, vendor: null,
  vocoder: null, origins: 1, resynthesis: false}
- {name: glow-speak, architecture: glow-tts, dataset: null, clips: 11, vendor: rhasspy,
  vocoder: hifigan, origins: 1, resynthesis: false}
- {name: glow-tts-ljspeech, architecture: glow-tts, dataset: ljspeech, clips: 30,
  vendor: null, vocoder: null, origins: 1, resynthesis: false}
- {name: google-cloud, architecture: null, dataset: null, clips: 108, vendor: google,
  vocoder: null, origins: 21, resynthesis: false}
- {name: google-gemini, architecture: null, dataset: null, clips: 213, vendor: google,
  vocoder: null, origins: 24, resynthesis: false}
- {name: google-translate, architecture: null, dataset: null, clips: 51, vendor: google,
  vocoder: null, origins: 21, resynthesis: false}
- {name: gpt-sovits, architecture: lm-vocoder, dataset: null, clips: 25, vendor: null,
  vocoder: hifigan, origins: 4, resynthesis: false}
- {name: grad-tts-ljspeech, architecture: diffusion, dataset: ljspeech, clips: 39,
  vendor: null, vocoder: hifigan, origins: 1, resynthesis: false}
- {name: griffin-lim-resynthesis, architecture: resynthesis, dataset: null, clips: 49,
  vendor: null, vocoder: griffin-lim, origins: 49, resynthesis: true}
- {name: hierspeechpp, architecture: vits, dataset: null, clips: 39, vendor: null,
  vocoder: bigvgan, origins: 3, resynthesis: false}
- {name: hifigan-resynthesis, architecture: resynthesis, dataset: null, clips: 99,
  vendor: null, vocoder: hifigan, origins: 4, resynthesis: true}
- {name: higgs-audio, architecture: codec-lm, dataset: null, clips: 43, vendor: boson-ai,
  vocoder: null, origins: 2, resynthesis: false}
- {name: indextts, architecture: null, dataset: null, clips: 71, vendor: bilibili,
  vocoder: bigvgan, origins: 10, resynthesis: false}
- {name: inworld, architecture: null, dataset: null, clips: 15, vendor: inworld, vocoder: null,
  origins: 1, resynthesis: false}
- {name: istftnet-resynthesis, architecture: resynthesis, dataset: null, clips: 8,
  vendor: null, vocoder: istftnet, origins: 1, resynthesis: true}
- {name: jets-ljspeech, architecture: fastspeech, dataset: ljspeech, clips: 12, vendor: null,
  vocoder: hifigan, origins: 1, resynthesis: false}
- {name: kokoro, architecture: styletts2, dataset: null, clips: 209, vendor: null,
  vocoder: istftnet, origins: 21, resynthesis: false}
- {name: larynx, architecture: glow-tts, dataset: null, clips: 101, vendor: rhasspy,
  vocoder: hifigan, origins: 2, resynthesis: false}
- {name: lyra-resynthesis, architecture: resynthesis, dataset: null, clips: 18, vendor: null,
  vocoder: null, origins: 2, resynthesis: true}
- {name: macos-say, architecture: null, dataset: null, clips: 7, vendor: apple, vocoder: null,
  origins: 5, resynthesis: false}
- {name: marytts-hsmm, architecture: parametric, dataset: null, clips: 71, vendor: null,
  vocoder: mlsa, origins: 1, resynthesis: false}
- {name: maskgct, architecture: masked-codec-lm, dataset: null, clips: 40, vendor: null,
  vocoder: vocos, origins: 3, resynthesis: false}
- {name: matcha-ljspeech, architecture: flow-matching, dataset: ljspeech, clips: 45,
  vendor: null, vocoder: hifigan, origins: 1, resynthesis: false}
- {name: melgan-resynthesis, architecture: resynthesis, dataset: null, clips: 27,
  vendor: null, vocoder: melgan, origins: 3, resynthesis: true}
- {name: microsoft, architecture: null, dataset: null, clips: 255, vendor: microsoft,
  vocoder: null, origins: 24, resynthesis: false}
- {name: mimi-resynthesis, architecture: resynthesis, dataset: null, clips: 62, vendor: null,
  vocoder: mimi, origins: 51, resynthesis: true}
- {name: mimic3, architecture: vits, dataset: null, clips: 140, vendor: mycroft, vocoder: hifigan,
  origins: 1, resynthesis: false}
- {name: ming-omni-tts, architecture: null, dataset: null, clips: 8, vendor: null,
  vocoder: null, origins: 1, resynthesis: false}
- {name: minimax, architecture: null, dataset: null, clips: 47, vendor: minimax, vocoder: null,
  origins: 7, resynthesis: false}
- {name: mms-tts, architecture: vits, dataset: null, clips: 19, vendor: meta, vocoder: hifigan,
  origins: 6, resynthesis: false}
- {name: moss-tts, architecture: codec-lm, dataset: null, clips: 35, vendor: null,
  vocoder: null, origins: 1, resynthesis: false}
- {name: naturalspeech2, architecture: diffusion, dataset: null, clips: 16, vendor: microsoft,
  vocoder: null, origins: 1, resynthesis: false}
- {name: neural-hmm-ljspeech, architecture: neural-hmm, dataset: ljspeech, clips: 50,
  vendor: null, vocoder: null, origins: 1, resynthesis: false}
- {name: omnivoice, architecture: null, dataset: null, clips: 12, vendor: null, vocoder: null,
  origins: 1, resynthesis: false}
- {name: openai, architecture: null, dataset: null, clips: 268, vendor: openai, vocoder: null,
  origins: 36, resynthesis: false}
- {name: openvoice, architecture: vits, dataset: null, clips: 25, vendor: myshell,
  vocoder: hifigan, origins: 8, resynthesis: false}
- {name: orpheus, architecture: codec-lm, dataset: null, clips: 18, vendor: canopy-labs,
  vocoder: snac, origins: 3, resynthesis: false}
- {name: overflow, architecture: neural-hmm, dataset: ljspeech, clips: 75, vendor: null,
  vocoder: hifigan, origins: 1, resynthesis: false}
- {name: parler-tts, architecture: codec-lm, dataset: null, clips: 5, vendor: hugging-face,
  vocoder: dac, origins: 2, resynthesis: false}
- {name: pico, architecture: parametric, dataset: null, clips: 39, vendor: null, vocoder: null,
  origins: 1, resynthesis: false}
- {name: piper, architecture: vits, dataset: null, clips: 233, vendor: rhasspy, vocoder: hifigan,
  origins: 26, resynthesis: false}
- {name: qwen3-tts, architecture: codec-lm, dataset: null, clips: 64, vendor: alibaba,
  vocoder: null, origins: 8, resynthesis: false}
- {name: rfwave-resynthesis, architecture: resynthesis, dataset: null, clips: 10,
  vendor: null, vocoder: null, origins: 1, resynthesis: true}
- {name: rvc, architecture: vits, dataset: null, clips: 14, vendor: null, vocoder: hifigan,
  origins: 5, resynthesis: false}
- {name: scenema-audio, architecture: null, dataset: null, clips: 12, vendor: null,
  vocoder: null, origins: 1, resynthesis: false}
- {name: sesame-csm, architecture: codec-lm, dataset: null, clips: 26, vendor: sesame,
  vocoder: mimi, origins: 4, resynthesis: false}
- {name: speechflow, architecture: flow-matching, dataset: null, clips: 10, vendor: meta,
  vocoder: hifigan, origins: 1, resynthesis: false}
- {name: speecht5, architecture: transformer-tts, dataset: null, clips: 24, vendor: microsoft,
  vocoder: hifigan, origins: 6, resynthesis: false}
- {name: spikingvocos-resynthesis, architecture: resynthesis, dataset: null, clips: 25,
  vendor: null, vocoder: vocos, origins: 1, resynthesis: true}
- {name: styletts2, architecture: styletts2, dataset: null, clips: 93, vendor: null,
  vocoder: null, origins: 4, resynthesis: false}
- {name: supercodec-resynthesis, architecture: resynthesis, dataset: null, clips: 12,
  vendor: null, vocoder: null, origins: 1, resynthesis: true}
- {name: supertonic, architecture: flow-matching, dataset: null, clips: 20, vendor: supertone,
  vocoder: null, origins: 2, resynthesis: false}
- {name: sv2tts, architecture: tacotron, dataset: null, clips: 9, vendor: null, vocoder: wavernn,
  origins: 5, resynthesis: false}
- {name: tacotron2-ljspeech, architecture: tacotron, dataset: ljspeech, clips: 20,
  vendor: null, vocoder: null, origins: 1, resynthesis: false}
- {name: tacotron2-thorsten, architecture: tacotron, dataset: thorsten, clips: 12,
  vendor: null, vocoder: null, origins: 1, resynthesis: false}
- {name: ticodec-resynthesis, architecture: resynthesis, dataset: null, clips: 12,
  vendor: null, vocoder: hifigan, origins: 1, resynthesis: true}
- {name: tiktok, architecture: null, dataset: null, clips: 35, vendor: bytedance,
  vocoder: null, origins: 3, resynthesis: false}
- {name: tortoise, architecture: lm-diffusion, dataset: null, clips: 104, vendor: null,
  vocoder: univnet, origins: 9, resynthesis: false}
- {name: tosscodec-resynthesis, architecture: resynthesis, dataset: null, clips: 6,
  vendor: null, vocoder: null, origins: 1, resynthesis: true}
- {name: unicats, architecture: diffusion, dataset: libritts, clips: 12, vendor: null,
  vocoder: hifigan, origins: 1, resynthesis: false}
- {name: vall-e, architecture: codec-lm, dataset: null, clips: 19, vendor: null, vocoder: encodec,
  origins: 2, resynthesis: false}
- {name: vibevoice, architecture: lm-diffusion, dataset: null, clips: 13, vendor: microsoft,
  vocoder: null, origins: 4, resynthesis: false}
- {name: vits-ljspeech, architecture: vits, dataset: ljspeech, clips: 33, vendor: null,
  vocoder: hifigan, origins: 2, resynthesis: false}
- {name: vocos-resynthesis, architecture: resynthesis, dataset: null, clips: 90, vendor: null,
  vocoder: vocos, origins: 2, resynthesis: true}
- {name: voicebox, architecture: flow-matching, dataset: null, clips: 12, vendor: meta,
  vocoder: hifigan, origins: 1, resynthesis: false}
- {name: voicecraft, architecture: codec-lm, dataset: null, clips: 12, vendor: null,
  vocoder: encodec, origins: 1, resynthesis: false}
- {name: voxcpm, architecture: lm-diffusion, dataset: null, clips: 60, vendor: openbmb,
  vocoder: null, origins: 3, resynthesis: false}
- {name: vqmivc, architecture: null, dataset: vctk, clips: 12, vendor: null, vocoder: parallel-wavegan,
  origins: 1, resynthesis: false}
- {name: wav2vec-vc, architecture: null, dataset: null, clips: 12, vendor: null, vocoder: null,
  origins: 1, resynthesis: false}
- {name: wavefm-resynthesis, architecture: resynthesis, dataset: null, clips: 10,
  vendor: null, vocoder: null, origins: 1, resynthesis: true}
- {name: wavernn-resynthesis, architecture: resynthesis, dataset: null, clips: 12,
  vendor: null, vocoder: wavernn, origins: 1, resynthesis: true}
- {name: windows-sapi, architecture: null, dataset: null, clips: 28, vendor: microsoft,
  vocoder: null, origins: 6, resynthesis: false}
- {name: world-resynthesis, architecture: resynthesis, dataset: null, clips: 50, vendor: null,
  vocoder: world, origins: 50, resynthesis: true}
- {name: xtts-v2, architecture: lm-vocoder, dataset: null, clips: 196, vendor: coqui,
  vocoder: hifigan, origins: 24, resynthesis: false}
- {name: yourtts, architecture: vits, dataset: null, clips: 39, vendor: coqui, vocoder: hifigan,
  origins: 5, resynthesis: false}
- {name: zonos2, architecture: codec-lm, dataset: null, clips: 12, vendor: zyphra,
  vocoder: null, origins: 1, resynthesis: false}
factors:
  vendor: [alibaba, coqui, google, microsoft, none of these]
  vocoder: [bigvgan, dac, encodec, griffin-lim, hifigan, hiftnet, istftnet, melgan,
    mimi, mlsa, parallel-wavegan, snac, univnet, vocos, wavernn, world, none of these]
  architecture: [codec-lm, concatenative, diffusion, fastspeech, flow-matching, formant,
    glow-tts, lm-diffusion, lm-vocoder, masked-codec-lm, neural-hmm, parametric, resynthesis,
    styletts2, tacotron, transformer-tts, vits, none of these]
  dataset: [cmu-arctic, libritts, ljspeech, thorsten, vctk, none of these]
scorer: maxlogit
temperature: 0.7290491028046587
least_ratio: 1.0
calibration: {scale: 1.002077593966831, offset: 0.0006278848175756416, bound: 7.051855622955894}
embedding_of: d61e0cc1d3a9b7f60c7c73734a4281c90bc9833f5b25dfb76c173fcf2c185e9c
recipe: {}
