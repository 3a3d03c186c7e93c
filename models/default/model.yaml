format: 2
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
network:
  kind: factored
  experts:
    spectrum:
      inputs: [spectrum]
      size: 898
      width: 898
      conditions: [clean]
      weights: [1.0, 0.05, 0.02, 0.02]
    texture:
      inputs: [texture]
      size: 2552
      width: 640
      conditions: [clean]
      weights: [0.8, 0.06, 0.03, 0.02]
    coded:
      inputs: [spectrum]
      size: 898
      width: 898
      conditions: [clean, opus, telephone]
      weights: [0.1, 0.5, 0.1, 0.1]
    robust:
      inputs: [spectrum, texture, ssl]
      size: 11642
      width: 256
      conditions: [clean, opus, telephone, 'random:1', noise, room]
      weights: [0.02, 0.1, 0.8, 1.0]
    ripple:
      inputs: [ripple]
      size: 1025
      width: 1025
      conditions: [clean, opus]
      weights: [1.2, 0.9, 0.6, 0.3]
    ssl:
      inputs: [ssl]
      size: 8192
      width: 512
      conditions: [clean, opus, telephone]
      weights: [0.9, 1.1, 0.8, 0.4]
  probes:
    speech:
      sizes: {ssl: 8192}
    pristine:
      sizes: {spectrum: 898, texture: 2552, ssl: 8192}
    noisy:
      sizes: {spectrum: 898, texture: 2552, ssl: 8192}
    reverberant:
      sizes: {spectrum: 898, texture: 2552, ssl: 8192}
    synthesised:
      sizes: {ssl: 8192, texture: 2552}
    noisy-synthesised:
      sizes: {ssl: 8192, texture: 2552}
    rough-synthesised:
      sizes: {ssl: 8192, texture: 2552}
    resynthesised:
      sizes: {ssl: 8192, texture: 2552}
  sources: 118
  factors: {architecture: 83, dataset: 16}
  crowd: 210
sources:
- {name: amazon-polly-neural, architecture: null, dataset: null, clips: 26}
- {name: ardit, architecture: ardit, dataset: null, clips: 40}
- {name: assem-vc, architecture: assem-vc, dataset: vctk, clips: 30}
- {name: bark, architecture: bark, dataset: null, clips: 60}
- {name: bigvgan-aishell3-resynthesis, architecture: bigvgan, dataset: null, clips: 12}
- {name: cartesia-sonic-3, architecture: null, dataset: null, clips: 30}
- {name: cfvoc-aishell3-resynthesis, architecture: cfvoc, dataset: null, clips: 12}
- {name: chatterbox, architecture: chatterbox, dataset: null, clips: 16}
- {name: clam-tts, architecture: clam-tts, dataset: null, clips: 26}
- {name: comprehensive-transformer-tts-vctk, architecture: null, dataset: vctk, clips: 12}
- {name: coqui-fastpitch-vctk, architecture: fastpitch, dataset: vctk, clips: 108}
- {name: coqui-vits-vctk, architecture: vits, dataset: vctk, clips: 108}
- {name: cosyvoice, architecture: cosyvoice, dataset: null, clips: 40}
- {name: dac-resynthesis, architecture: dac, dataset: null, clips: 20}
- {name: dctts-portuguese, architecture: dctts, dataset: tts-portuguese, clips: 24}
- {name: diffgan-tts-ljspeech, architecture: diffgan-tts, dataset: ljspeech, clips: 24}
- {name: diffgan-tts-vctk, architecture: diffgan-tts, dataset: vctk, clips: 14}
- {name: dots-tts, architecture: dots-tts, dataset: null, clips: 19}
- {name: e1-tts, architecture: e1-tts, dataset: null, clips: 60}
- {name: elevenlabs-flash-v2.5, architecture: null, dataset: null, clips: 40}
- {name: encodec-resynthesis, architecture: encodec, dataset: null, clips: 32}
- {name: espeak-ng, architecture: formant, dataset: null, clips: 85}
- {name: f5-tts, architecture: f5-tts, dataset: null, clips: 40}
- {name: fastspeech2-libritts, architecture: fastspeech2, dataset: libritts, clips: 14}
- {name: fastspeech2-ljspeech, architecture: fastspeech2, dataset: ljspeech, clips: 12}
- {name: festival-diphone, architecture: diphone, dataset: null, clips: 64}
- {name: festival-hts-slt, architecture: hmm, dataset: cmu-arctic, clips: 20}
- {name: festival-mbrola, architecture: mbrola, dataset: null, clips: 20}
- {name: firered-tts, architecture: firered-tts, dataset: null, clips: 20}
- {name: fish-speech, architecture: fish-speech, dataset: null, clips: 20}
- {name: flashspeech, architecture: flashspeech, dataset: null, clips: 16}
- {name: flite, architecture: clustergen, dataset: null, clips: 179}
- {name: freevc, architecture: freevc, dataset: null, clips: 20}
- {name: glow-tts-ljspeech, architecture: glow-tts, dataset: ljspeech, clips: 50}
- {name: google-gemini, architecture: null, dataset: null, clips: 30}
- {name: grad-tts-ljspeech, architecture: grad-tts, dataset: ljspeech, clips: 58}
- {name: griffin-lim-resynthesis, architecture: griffin-lim, dataset: null, clips: 49}
- {name: hierspeechpp, architecture: hierspeech++, dataset: null, clips: 19}
- {name: hifi-codec-resynthesis, architecture: hifi-codec, dataset: null, clips: 20}
- {name: hifigan-ljspeech-resynthesis, architecture: hifigan, dataset: null, clips: 13}
- {name: hifigan-resynthesis, architecture: hifigan, dataset: null, clips: 100}
- {name: higgs-audio, architecture: higgs-audio, dataset: null, clips: 25}
- {name: ibm-watson-natural, architecture: null, dataset: null, clips: 20}
- {name: ibm-watson-v3, architecture: null, dataset: null, clips: 19}
- {name: indextts2, architecture: indextts2, dataset: null, clips: 18}
- {name: jets-ljspeech, architecture: jets, dataset: ljspeech, clips: 12}
- {name: kokoro, architecture: styletts2, dataset: kokoro, clips: 185}
- {name: larynx, architecture: glow-tts, dataset: null, clips: 147}
- {name: marytts-hsmm, architecture: hmm, dataset: null, clips: 82}
- {name: maskgct, architecture: maskgct, dataset: null, clips: 30}
- {name: matcha-ljspeech, architecture: matcha-tts, dataset: ljspeech, clips: 51}
- {name: mega-tts2, architecture: mega-tts2, dataset: null, clips: 16}
- {name: melgan-resynthesis, architecture: melgan, dataset: null, clips: 30}
- {name: merlin-slt, architecture: merlin, dataset: cmu-arctic, clips: 15}
- {name: microsoft-edge, architecture: null, dataset: null, clips: 246}
- {name: mimi-resynthesis, architecture: mimi, dataset: null, clips: 78}
- {name: mimic3-bengali, architecture: vits, dataset: openslr-37, clips: 16}
- {name: mimic3-cmu-arctic, architecture: vits, dataset: cmu-arctic, clips: 18}
- {name: mimic3-italian, architecture: vits, dataset: mls, clips: 39}
- {name: mimic3-javanese, architecture: vits, dataset: openslr-41, clips: 39}
- {name: mimic3-m-ailabs, architecture: vits, dataset: m-ailabs, clips: 24}
- {name: mimic3-nepali, architecture: vits, dataset: openslr-43, clips: 18}
- {name: mimic3-setswana, architecture: vits, dataset: openslr-32, clips: 26}
- {name: mimic3-thorsten, architecture: vits, dataset: thorsten, clips: 16}
- {name: mimic3-vctk, architecture: vits, dataset: vctk, clips: 109}
- {name: minimax-speech, architecture: minimax-speech, dataset: null, clips: 20}
- {name: moss-tts, architecture: moss-tts, dataset: null, clips: 25}
- {name: naturalspeech2, architecture: naturalspeech2, dataset: null, clips: 16}
- {name: naturalspeech3, architecture: naturalspeech3, dataset: null, clips: 15}
- {name: neural-hmm-ljspeech, architecture: neural-hmm, dataset: ljspeech, clips: 100}
- {name: omnivoice, architecture: omnivoice, dataset: null, clips: 17}
- {name: openai-tts, architecture: null, dataset: null, clips: 20}
- {name: orpheus, architecture: orpheus, dataset: null, clips: 23}
- {name: overflow-ljspeech, architecture: overflow, dataset: ljspeech, clips: 69}
- {name: overflow-ryanspeech, architecture: overflow, dataset: ryanspeech, clips: 30}
- {name: parler-tts, architecture: parler-tts, dataset: null, clips: 14}
- {name: pheme, architecture: pheme, dataset: null, clips: 36}
- {name: pico, architecture: hmm, dataset: null, clips: 29}
- {name: piper-cori, architecture: vits, dataset: cori, clips: 42}
- {name: piper-john, architecture: vits, dataset: john, clips: 25}
- {name: piper-ljspeech, architecture: vits, dataset: ljspeech, clips: 50}
- {name: pits-vctk, architecture: pits, dataset: vctk, clips: 36}
- {name: portaspeech-ljspeech, architecture: portaspeech, dataset: ljspeech, clips: 24}
- {name: qwen3-tts, architecture: qwen3-tts, dataset: null, clips: 19}
- {name: scenema-audio, architecture: scenema-audio, dataset: null, clips: 15}
- {name: seed-tts, architecture: seed-tts, dataset: null, clips: 24}
- {name: semanticodec-resynthesis, architecture: semanticodec, dataset: null, clips: 20}
- {name: spikingvocos-resynthesis, architecture: spikingvocos, dataset: null, clips: 100}
- {name: ssr-speech, architecture: ssr-speech, dataset: null, clips: 15}
- {name: stable-codec-resynthesis, architecture: stable-codec, dataset: null, clips: 20}
- {name: styler-vctk, architecture: styler, dataset: vctk, clips: 30}
- {name: styletts-zs, architecture: styletts-zs, dataset: null, clips: 20}
- {name: styletts2-libritts, architecture: styletts2, dataset: libritts, clips: 70}
- {name: styletts2-ljspeech, architecture: styletts2, dataset: ljspeech, clips: 29}
- {name: supertonic, architecture: supertonic, dataset: null, clips: 20}
- {name: tacotron2-ljspeech, architecture: tacotron2, dataset: ljspeech, clips: 20}
- {name: tacotron2-thorsten, architecture: tacotron2, dataset: thorsten, clips: 23}
- {name: tacotron2-vctk, architecture: tacotron2, dataset: vctk, clips: 27}
- {name: tortoise, architecture: tortoise, dataset: null, clips: 172}
- {name: uniaudio, architecture: uniaudio, dataset: null, clips: 20}
- {name: unicats, architecture: unicats, dataset: null, clips: 20}
- {name: univnet-c16-resynthesis, architecture: univnet, dataset: null, clips: 12}
- {name: univnet-c32-resynthesis, architecture: univnet, dataset: null, clips: 12}
- {name: vits-ljspeech, architecture: vits, dataset: ljspeech, clips: 21}
- {name: vocos-encodec-resynthesis, architecture: vocos, dataset: null, clips: 32}
- {name: vocos-resynthesis, architecture: vocos, dataset: null, clips: 100}
- {name: voicebox, architecture: voicebox, dataset: null, clips: 20}
- {name: voicecraft, architecture: voicecraft, dataset: null, clips: 20}
- {name: voicestar, architecture: voicestar, dataset: null, clips: 19}
- {name: voxcpm2, architecture: voxcpm2, dataset: null, clips: 30}
- {name: wavefm-aishell3-resynthesis, architecture: wavefm, dataset: null, clips: 12}
- {name: wavegrad2-ljspeech, architecture: wavegrad2, dataset: ljspeech, clips: 19}
- {name: wavernn-resynthesis, architecture: wavernn, dataset: null, clips: 18}
- {name: world-resynthesis, architecture: world, dataset: null, clips: 48}
- {name: xtts-v2, architecture: xtts, dataset: null, clips: 85}
- {name: yourtts, architecture: yourtts, dataset: null, clips: 20}
- {name: zipvoice, architecture: zipvoice, dataset: null, clips: 20}
- {name: zonos2, architecture: zonos2, dataset: null, clips: 18}
factors:
  architecture: [ardit, assem-vc, bark, bigvgan, cfvoc, chatterbox, clam-tts, clustergen,
    cosyvoice, dac, dctts, diffgan-tts, diphone, dots-tts, e1-tts, encodec, f5-tts,
    fastpitch, fastspeech2, firered-tts, fish-speech, flashspeech, formant, freevc,
    glow-tts, grad-tts, griffin-lim, hierspeech++, hifi-codec, hifigan, higgs-audio,
    hmm, indextts2, jets, maskgct, matcha-tts, mbrola, mega-tts2, melgan, merlin,
    mimi, minimax-speech, moss-tts, naturalspeech2, naturalspeech3, neural-hmm, omnivoice,
    orpheus, overflow, parler-tts, pheme, pits, portaspeech, qwen3-tts, scenema-audio,
    seed-tts, semanticodec, spikingvocos, ssr-speech, stable-codec, styler, styletts-zs,
    styletts2, supertonic, tacotron2, tortoise, uniaudio, unicats, univnet, vits,
    vocos, voicebox, voicecraft, voicestar, voxcpm2, wavefm, wavegrad2, wavernn, world,
    xtts, yourtts, zipvoice, zonos2]
  dataset: [cmu-arctic, cori, john, kokoro, libritts, ljspeech, m-ailabs, mls, openslr-32,
    openslr-37, openslr-41, openslr-43, ryanspeech, thorsten, tts-portuguese, vctk]
scorer: maxlogit
temperature: 0.7491888962003196
least_ratio: 1.0
calibration: {scale: 1.267765862193083, offset: -0.04583071258564866, bound: 6.961296045910167}
recipe: {}
