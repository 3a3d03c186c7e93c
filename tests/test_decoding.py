import io
import os
import random
import shutil
import struct
import subprocess
import sys
import tracemalloc
import zlib
from pathlib import Path

import av
import numpy as np
import pytest
import soxr
from scipy.io import wavfile

from trace_cli.audio import container
from trace_cli.audio.finding import Found, Skipped, find_recordings
from trace_cli.audio.info import AudioError, Track
from trace_cli.audio.messages import Reading
from trace_cli.audio.recording import read_samples, read_windows
from trace_cli.audio.tracks import Recording

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

RATE = 16000
EXAMPLES = Path(__file__).parent.parent / "examples"
VOICE = 0.5 * read_samples(EXAMPLES / "piper-cori.m4a")
OTHER = 0.5 * read_samples(EXAMPLES / "espeak-ng.mp3")
SECONDS = len(VOICE) / RATE
LONG = np.tile(VOICE, 4)


def wav(*channels, rate=RATE):
    file = io.BytesIO()
    wavfile.write(file, rate, np.stack(channels, axis=1))
    return file.getvalue()


def encoded(format, codec, *tracks, rate=RATE, video=False, tags=None, **options):
    file = io.BytesIO()
    with av.open(file, "w", format, options=options) as output:
        output.metadata.update(tags or {})
        picture = video and output.add_stream("mpeg4" if video is True else video, 25, width=32, height=32)
        streams = [output.add_stream(codec, rate, layout="mono", bit_rate=64_000) for _ in tracks]
        if picture:
            output.mux(picture.encode(av.VideoFrame(32, 32)) + picture.encode(None))
        for stream, samples in zip(streams, tracks, strict=True):
            samples = samples if rate == RATE else soxr.resample(samples, RATE, rate)
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = rate, 0
            output.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def ffmpeg(tmp_path, name, *arguments, samples=VOICE):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    command = ["ffmpeg", "-v", "error", "-i", "-", *arguments, tmp_path / name]
    subprocess.run(command, input=wav(samples), check=True)
    return (tmp_path / name).read_bytes()


class Pipe(io.RawIOBase):
    """Cannot seek, and gives a little at a time."""

    def __init__(self, data, most=500):
        self.source, self.most = io.BytesIO(data), most

    def read(self, size):
        return self.source.read(min(size, self.most))


def read(data, opener=io.BytesIO, **options):
    recording = Recording(opener(data), Reading(**options))
    return list(recording.windows()), recording.info


def refusal(data):
    with pytest.raises(AudioError) as caught:
        read(data)
    return caught.value.reason


def assert_plain(windows, within=0.001, plain=None):
    for window, expected in zip(windows, plain or read(wav(VOICE))[0], strict=True):
        assert window.track == 0
        assert (window.start, window.end) == pytest.approx((expected.start, expected.end), abs=within)
        shift = round((window.start - expected.start) * RATE)
        if len(expected.samples) > 2 * RATE:
            ours, theirs = window.samples[max(0, -shift) :][:RATE], expected.samples[max(0, shift) :][:RATE]
            assert abs(np.corrcoef(ours, theirs)[0, 1]) > 0.98


@pytest.mark.parametrize(
    ("format", "codec", "rate"),
    [
        *[("wav", f"pcm_{kind}", RATE) for kind in ("s16le", "s24le", "s32le", "f64le")],
        *[("wav", "pcm_s24le", rate) for rate in (22050, 44100, 192000)],
        ("flac", "flac", 48000),
        ("aiff", "pcm_s16be", RATE),
        ("caf", "alac", RATE),
    ],
)
def test_lossless_copies_give_the_plain_windows(format, codec, rate):
    windows, info = read(encoded(format, codec, VOICE, rate=rate))
    assert_plain(windows)
    assert (info.codec, info.sample_rate, info.channels) == (codec, rate, 1)
    assert not info.damaged and not info.warnings


def test_eight_bits():
    assert_plain(read(encoded("wav", "pcm_u8", 1.9 * VOICE))[0], within=0.3)


@pytest.mark.parametrize(
    "gains",
    [(1, 1), (1, -1), (0, 1), (1, 0), (0.05, 1), (0, 0, 1, 0, 0, 0), (0.5, 0.5, 1, 0, 0.1, 0.1), (1,) * 12],
)
def test_one_voice_on_several_channels_is_one_track(gains):
    windows, info = read(wav(*(gain * VOICE for gain in gains)))
    assert_plain(windows)
    assert (len(info.tracks), info.channels) == (1, len(gains))


def test_many_planar_channels(tmp_path):
    assert_plain(read(ffmpeg(tmp_path, "a.wv", "-ac", "8"))[0])


def test_spaced_microphones_are_one_track():
    assert_plain(read(wav(VOICE, 0.8 * np.roll(VOICE, 37)))[0])


@pytest.mark.parametrize("opener", [io.BytesIO, Pipe])
@pytest.mark.parametrize("crosstalk", [0, 0.03])
def test_each_party_of_a_call_is_a_track(opener, crosstalk):
    gap = np.zeros(5 * RATE, np.float32)
    right, left = np.concatenate([VOICE, gap, 0 * OTHER]), np.concatenate([0 * VOICE, gap, OTHER])
    windows, info = read(wav(left + crosstalk * right, right + crosstalk * left), opener)
    assert info.tracks == [Track(0, 1), Track(0, 0)]
    assert all(window.track == (window.start > SECONDS) for window in windows)
    assert info.speech_seconds > 0.85 * (len(VOICE) + len(OTHER)) / RATE


@pytest.mark.parametrize("opener", [io.BytesIO, Pipe])
def test_channels_that_part_midway_give_the_windows_of_ones_that_never_matched(opener):
    left, right = np.concatenate([LONG, VOICE[:60_000]]), np.concatenate([LONG, OTHER[:60_000]])
    parting, info = read(wav(left, right), opener)
    apart, _ = read(wav(left, 0.5 * right), opener)
    assert info.tracks == [Track(0, 0), Track(0, 1)]
    assert [(w.start, w.end, w.track) for w in parting] == [(w.start, w.end, w.track) for w in apart]


def test_parties_who_talk_at_once_are_both_kept():
    windows, _ = read(wav(VOICE[:60_000], OTHER[:60_000]))
    assert sorted(window.track for window in windows) == [0, 1]


def test_a_track_in_an_unknown_codec_is_reported():
    data = encoded("matroska", "flac", VOICE, OTHER)
    windows, info = read(data.replace(b"A_FLAC", b"A_ODD!", 1))
    assert windows and info.unread and "stream 1" in info.warnings[0]


def test_every_audio_stream_is_read():
    windows, info = read(encoded("matroska", "flac", 0 * VOICE, VOICE, OTHER))
    assert sorted(track.stream for track in info.tracks) == [1, 2]
    assert {window.track for window in windows} == {0, 1}


@pytest.mark.parametrize("opener", [io.BytesIO, Pipe])
@pytest.mark.parametrize(
    ("format", "codec", "options"),
    [
        ("mp3", "libmp3lame", {"rate": 44100}),
        ("ipod", "aac", {}),
        ("mp4", "aac", {"video": True}),
        ("mp4", "aac", {"movflags": "empty_moov", "frag_duration": "500000"}),
        ("adts", "aac", {}),
        ("ogg", "libopus", {}),
        ("webm", "libopus", {}),
        ("matroska", "flac", {"video": True}),
        ("mpegts", "aac", {"video": True}),
        ("flv", "aac", {}),
        ("wav", "pcm_mulaw", {"rate": 8000}),
        ("au", "pcm_alaw", {"rate": 8000}),
        ("wav", "g722", {}),
        ("asf", "wmav2", {}),
    ],
)
def test_common_formats_are_read_whole(format, codec, options, opener):
    _, info = read(encoded(format, codec, VOICE, **options), opener)
    assert info.seconds == pytest.approx(SECONDS, abs=0.2)
    assert info.speech_seconds > 0.85 * SECONDS
    assert not info.damaged and not info.warnings


@pytest.mark.parametrize(
    "arguments",
    [
        "a.gsm -ar 8000",
        "a.wav -ar 8000 -c:a gsm_ms",
        "a.ogg -c:a libvorbis",
        "a.spx",
        "a.wav -rf64 always",
        "a.w64",
        "a.ac3 -ar 48000",
        "a.3gp -c:a aac",
        "a.avi -c:a pcm_s16le",
        "a.mpg -ar 44100",
        "a.m4a -movflags faststart",
        "a.mp3 -f lavfi -i color=s=16x16:d=0.04 -map 0 -map 1 -c:v png -disposition:v attached_pic",
    ],
)
def test_files_from_other_encoders(tmp_path, arguments):
    _, info = read(ffmpeg(tmp_path, *arguments.split()))
    assert info.seconds == pytest.approx(SECONDS, abs=0.2)
    assert not info.damaged and not info.warnings


@pytest.mark.parametrize(("magic", "mode", "size"), [(b"#!AMR\n", 0x3C, 31), (b"#!AMR-WB\n", 0x44, 60)])
def test_amr(magic, mode, size):
    draw = random.Random(0)
    _, info = read(magic + b"".join(bytes([mode]) + draw.randbytes(size) for _ in range(100)))
    assert info.codec.startswith("amr") and info.seconds == pytest.approx(2, abs=0.01)


def test_tags_that_are_not_utf8():
    data = encoded("wav", "pcm_s16le", VOICE, tags={"title": "XXXX"})
    assert_plain(read(data.replace(b"XXXX", b"\xff\xe9\xfe\xe8"))[0])


@pytest.mark.parametrize("second_rate", [44100, 22050])
@pytest.mark.parametrize(("format", "codec"), [("mp3", "libmp3lame"), ("adts", "aac")])
def test_joined_files(format, codec, second_rate):
    parts = [encoded(format, codec, VOICE, rate=rate, tags={"title": "t"}) for rate in (44100, second_rate)]
    _, info = read(b"".join(parts))
    assert info.seconds == pytest.approx(2 * SECONDS, abs=0.3)
    assert info.speech_seconds > 1.7 * SECONDS
    assert bool(info.warnings) == (second_rate != 44100)


def test_chained_ogg():
    _, info = read(encoded("ogg", "libopus", VOICE) + encoded("ogg", "libopus", VOICE))
    assert info.seconds == pytest.approx(2 * SECONDS, abs=0.2)


@pytest.mark.parametrize("opener", [io.BytesIO, Pipe])
@pytest.mark.parametrize("size", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_wav_with_a_placeholder_length(size, opener):
    data = bytearray(wav((VOICE * 32768).astype(np.int16)))
    data[4:8] = data[40:44] = struct.pack("<I", size)
    windows, info = read(bytes(data), opener)
    assert_plain(windows)
    assert not info.warnings


def test_raw_pcm():
    pcm = (soxr.resample(VOICE, RATE, 48000) * 32768).astype("<i2").tobytes()
    assert_plain(read(pcm + b"\0", Pipe, raw_rate=48000)[0])


@pytest.mark.parametrize(
    ("format", "codec", "rate"),
    [
        ("s16le", "pcm_s16le", 8000),
        ("wav", "pcm_s16le", 44100),
        ("mp3", "libmp3lame", RATE),
        ("adts", "aac", RATE),
    ],
)
def test_a_pipe_is_not_read_far_ahead_of_its_windows(format, codec, rate):
    data = encoded(format, codec, LONG, rate=rate)
    pipe = Pipe(data, most=100)
    recording = Recording(pipe, Reading(raw_rate=rate if format == "s16le" else None))
    delays = [pipe.source.tell() / len(data) * 4 * SECONDS - window.until for window in recording.windows()]
    assert len(delays) >= 5 and max(delays) < 0.95


def test_memory_is_flat():
    def peak(repeats):
        data = wav(np.tile(VOICE, repeats), np.tile(VOICE[::-1], repeats))
        tracemalloc.start()
        count = sum(1 for _ in Recording(io.BytesIO(data)).windows())
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count > 2 * repeats
        return most

    assert peak(60) < 1.3 * peak(10)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_huge_cover_is_not_decoded(tmp_path):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    side, packer = 6000, zlib.compressobj(1)  # 144 MB of pixels
    pixels = b"".join(packer.compress(bytes(1 + 4 * side)) for _ in range(side)) + packer.flush()
    chunks = b"IHDR" + struct.pack(">II5B", side, side, 8, 6, 0, 0, 0), b"IDAT" + pixels, b"IEND"
    cover = b"\0image/png\0\3\0\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))
    frame = b"APIC" + struct.pack(">IH", len(cover), 0) + cover
    tag = b"ID3\3\0\0" + bytes(len(frame) >> shift & 127 for shift in (21, 14, 7, 0)) + frame
    (tmp_path / "song.mp3").write_bytes(tag + (EXAMPLES / "espeak-ng.mp3").read_bytes())
    script = """
import sys
from trace_cli.audio.blocks import Reading, holds_audio
if holds_audio(sys.stdin.buffer, Reading()):
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    with (tmp_path / "song.mp3").open("rb") as file:
        peak_kilobytes = int(subprocess.check_output([sys.executable, "-c", script], stdin=file))
    assert peak_kilobytes < 120_000 and len(read_samples(tmp_path / "song.mp3")) == len(OTHER)


def test_an_avi_with_a_placeholder_length():
    data = encoded("avi", "pcm_s16le", VOICE)
    assert_plain(read(data[:4] + bytes([255] * 4) + data[8:])[0])


def test_nan_costs_only_its_span():
    samples = LONG.copy()
    samples[6 * RATE : 7 * RATE], samples[12 * RATE] = np.nan, np.inf
    windows, info = read(wav(samples))
    assert np.array(info.damaged) == pytest.approx(np.array([(6, 7), (12, 12)]), abs=0.01)
    assert all(np.isfinite(window.samples).all() for window in windows)
    assert info.speech_seconds > 3.3 * SECONDS


@pytest.mark.parametrize(("format", "codec"), [("ipod", "aac"), ("flac", "flac"), ("ogg", "libopus")])
def test_bad_packets_keep_the_timeline(format, codec):
    data = bytearray(encoded(format, codec, LONG))
    start, length = len(data) // 2, len(data) // 20
    data[start : start + length] = random.Random(0).randbytes(length)
    windows, info = read(bytes(data))
    assert info.seconds == pytest.approx(4 * SECONDS, abs=0.2)
    assert windows[-1].end == pytest.approx(read(wav(LONG))[0][-1].end, abs=0.3)
    assert 0.5 < sum(end - start for start, end in info.damaged) < 3.5
    assert all(1.5 * SECONDS < start < 2.5 * SECONDS for start, _ in info.damaged)


@pytest.mark.parametrize(
    ("format", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame"), ("matroska", "aac")]
)
def test_truncation_is_reported(format, codec):
    data = encoded(format, codec, LONG)
    _, info = read(data[: len(data) // 2 + 1])
    assert info.seconds == pytest.approx(2 * SECONDS, abs=0.8)
    assert any("truncated" in warning for warning in info.warnings)


@pytest.mark.parametrize(
    ("format", "codec"), [("wav", "pcm_f32le"), ("ipod", "aac"), ("mpegts", "mp2"), ("webm", "libopus")]
)
def test_corruption_gives_windows_or_an_audio_error(format, codec):
    draw, intact, readable = random.Random(0), encoded(format, codec, VOICE[:30_000]), 0
    for _ in range(40):
        data = bytearray(intact)
        for _ in range(8):
            data[draw.randrange(draw.choice([600, len(data)]))] = draw.randrange(256)
        try:
            windows, _ = read(bytes(data))
        except AudioError:
            continue
        readable += bool(windows)
        assert all(np.isfinite(window.samples).all() for window in windows)
    assert readable


def test_reasons(tmp_path):
    assert refusal(b"") == "empty_file"
    assert refusal(b"Minutes of the meeting\n" * 200) == "not_audio"
    assert refusal(encoded("mp4", "aac", video=True)) == "no_audio_track"
    assert refusal(wav(VOICE[:0])) == "damaged"
    with pytest.raises(AudioError, match=r"gone\.wav") as caught:
        read_windows(tmp_path / "gone.wav")
    assert caught.value.reason == "not_found"


def test_limits(monkeypatch):
    assert refusal(wav(*[VOICE[:999]] * 33)) == refusal(wav(*[VOICE[:9]] * 500)) == "over_limit"
    assert refusal(wav(VOICE, rate=1)) == refusal(wav(VOICE, rate=10**8)) == "over_limit"
    monkeypatch.setattr(container, "MAX_HEADER_BYTES", 1 << 20)
    assert refusal(encoded("flac", "flac", VOICE, tags={"comment": "x" * (2 << 20)})) == "over_limit"


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile voice.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:5,\nvoice.wav\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_nothing(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    Path("voice.wav").write_bytes(wav(VOICE))
    Path("list.m3u8").write_text(text)
    with pytest.raises(AudioError, match="Not audio"):
        read_windows("list.m3u8")


def test_reading_a_span(tmp_path):
    (tmp_path / "a").write_bytes(wav(LONG, -LONG))
    assert read_samples(tmp_path / "a", 7, 17) == pytest.approx(LONG[7 * RATE : 17 * RATE])


def test_finding_in_a_folder(tmp_path):
    (tmp_path / "sub").mkdir()
    audio = ["A.WAV", "bare", "new\nline 音.wav", "sub/wrong.txt", os.fsdecode(b"sub/\xff.wav")]
    for name in audio:
        (tmp_path / name).write_bytes(wav(VOICE))
    (tmp_path / "empty.mp3").touch()
    (tmp_path / "notes.txt").write_text("notes\n" * 50)
    (tmp_path / "._A.WAV").write_bytes(b"\0\5\x16\7" + bytes(99))
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to("self")
    os.mkfifo(tmp_path / "pipe.wav")
    entries = list(find_recordings([tmp_path]))
    found = [entry.path for entry in entries if isinstance(entry, Found)]
    assert found == [tmp_path / name for name in sorted([*audio, "empty.mp3"])]
    assert {entry.path.name: entry.reason for entry in entries if isinstance(entry, Skipped)} == {
        "._A.WAV": "macOS companion file",
        "notes.txt": "not audio",
        "pipe.wav": "not a regular file",
        "self": "broken link",
        "loop": "folder already visited",
    }
    unprobed = [entry for entry in find_recordings([tmp_path], probe=False) if isinstance(entry, Found)]
    assert [entry.path.name for entry in unprobed if not entry.certain] == ["bare", "notes.txt", "wrong.txt"]


def test_named_paths_are_always_found_and_patterns_expand(tmp_path):
    for name in ("b.wav", "a.wav", "[a].txt"):
        (tmp_path / name).touch()
    os.mkfifo(tmp_path / "pipe")
    found = find_recordings(tmp_path / name for name in ("*.wav", "[a].txt", "pipe", "gone"))
    assert list(found) == [Found(tmp_path / name) for name in ("a.wav", "b.wav", "[a].txt", "pipe", "gone")]
