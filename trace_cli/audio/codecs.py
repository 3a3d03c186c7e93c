"""Lossy codecs, in memory."""

from fractions import Fraction

import av
import numpy as np
import soxr

from trace_cli.audio.activity import Samples
from trace_cli.audio.packets import frame_samples
from trace_cli.audio.windows import SAMPLE_RATE

# Encoder: its decoder, and the delay of the pair in samples at the encoder's rate.
_CODECS = {
    "libopus": ("libopus", 104),
    "libmp3lame": ("mp3float", 1105),
    "aac": ("aac", 1024),
    "g722": ("g722", 22),
    "pcm_mulaw": ("pcm_mulaw", 0),
    "pcm_alaw": ("pcm_alaw", 0),
}


def resampled(samples: Samples, rate: int, target: int) -> Samples:
    return samples if rate == target else soxr.resample(samples, rate, target)


def fitted(samples: Samples, length: int) -> Samples:
    return np.pad(samples[:length], (0, max(0, length - len(samples))))


def through_codec(
    samples: Samples, name: str, bit_rate: int = 0, rate: int = SAMPLE_RATE, **options: str
) -> Samples:
    """Encode at `rate` and decode again. The result lines up with `samples`, and is as long."""
    decoder_name, delay = _CODECS[name]
    encoder = av.CodecContext.create(name, "w")
    decoder = av.CodecContext.create(decoder_name, "r")
    assert isinstance(encoder, av.AudioCodecContext) and isinstance(decoder, av.AudioCodecContext)
    for context in (encoder, decoder):
        context.sample_rate, context.layout, context.bit_rate = rate, "mono", bit_rate
    encoder.format = "fltp" if name in ("aac", "libmp3lame") else "s16"
    encoder.time_base, encoder.options = Fraction(1, rate), {**options}
    encoder.open()
    if name == "aac":
        decoder.extradata = encoder.extradata

    source = np.pad(resampled(samples, SAMPLE_RATE, rate), (0, delay))
    pcm = np.rint(source * 32768).clip(-32768, 32767).astype(np.int16)
    frame = av.AudioFrame.from_ndarray(pcm[None], format="s16", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    decoded = av.AudioFifo()
    for packet in (*encoder.encode(frame), *encoder.encode(None)):
        # A bare packet has no side data, so no decoder trims any of the delay by itself.
        for piece in decoder.decode(av.Packet(bytes(packet))):
            piece.pts = None
            decoded.write(piece)
    whole = decoded.read()
    assert whole is not None
    result = frame_samples(whole)[delay * whole.sample_rate // rate :, 0]
    return fitted(resampled(result, whole.sample_rate, SAMPLE_RATE), len(samples))
