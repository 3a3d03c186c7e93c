"""Everything in a file is heard, or is said to be unheard."""

import io
import json
import random
import struct
import tracemalloc
from functools import cache

import av
import numpy as np
import pysilk
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scan_inputs import LITE, pcm, start
from test_decoding import OTHER, RATE, VOICE, Pipe, encoded, ffmpeg, wav

from trace_cli.audio.blocks import decode
from trace_cli.audio.info import AudioError, AudioInfo
from trace_cli.audio.messages import Reading
from trace_cli.audio.recording import read_samples
from trace_cli.audio.silk import SilkCodec

FIRST, SECOND = VOICE[: 3 * RATE], OTHER[: 2 * RATE]
BOTH = np.concatenate([FIRST, SECOND])
NOISE = random.Random(0).randbytes(20_000)
_FRAME = b"APIC" + struct.pack(">IH", len(NOISE), 0) + NOISE
COVER = b"ID3\3\0\0" + bytes(len(_FRAME) >> shift & 127 for shift in (21, 14, 7, 0)) + _FRAME
APE = b"".join(
    b"APETAGEX" + struct.pack("<4I8x", 2000, len(NOISE) + 32, 1, flags) + items
    for flags, items in ((0xA0000000, NOISE), (0x80000000, b""))
)
LYRICS = b"LYRICSBEGIN" + b"[00:12] The quick brown fox jumps over the lazy dog\r\n" * 99 + b"LYRICS200"

CHUNKED = {
    "wav": ("wav", "pcm_s16le", {}),
    "ulaw wav": ("wav", "pcm_mulaw", {"rate": 8000}),
    "24-bit wav": ("wav", "pcm_s24le", {"rate": 44100}),
    "rf64": ("wav", "pcm_s16le", {"rf64": "always"}),
    "w64": ("w64", "pcm_s16le", {}),
    "aiff": ("aiff", "pcm_s16be", {}),
    "caf": ("caf", "pcm_s16le", {}),
}
JOINABLE = {
    **CHUNKED,
    "au": ("au", "pcm_alaw", {"rate": 8000}),
    "m4a": ("ipod", "aac", {}),
    "video": ("mp4", "aac", {"video": True}),
    "fragments": ("mp4", "aac", {"movflags": "empty_moov", "frag_duration": "500000"}),
    "opus": ("ogg", "libopus", {}),
    "webm": ("webm", "libopus", {}),
    "mkv": ("matroska", "flac", {"video": True}),
    "avi": ("avi", "pcm_s16le", {}),
}
FORMATS = {
    **JOINABLE,
    "flac": ("flac", "flac", {}),
    "mp3": ("mp3", "libmp3lame", {"id3v2_version": "0"}),
    "aac": ("adts", "aac", {}),
    "ts": ("mpegts", "aac", {"video": True}),
    "flv": ("flv", "aac", {}),
    "wma": ("asf", "wmav2", {}),
}
from_file_and_pipe = pytest.mark.parametrize("opener", [io.BytesIO, lambda data: Pipe(data, 5000)], ids="fp")


@cache
def made(name, second=False):
    format, codec, options = FORMATS[name]
    return encoded(format, codec, SECOND if second else FIRST, **options)


def heard(data, opener=io.BytesIO, **options):
    info = AudioInfo()
    blocks = list(decode(opener(data), info, Reading(**options)))
    return np.concatenate([block.samples[:, 0] for block in blocks]), info


def likeness(samples, original):
    """Of their loudness over time, which a codec's delay barely changes."""
    length = min(len(samples), len(original)) // 1600 * 1600
    return np.corrcoef([each[:length].reshape(-1, 1600).std(axis=1) for each in (samples, original)])[0, 1]


def silk(samples, **options):
    pysilk.encode(io.BytesIO(pcm(samples)), file := io.BytesIO(), RATE, 24000, **options)
    return file.getvalue()


@from_file_and_pipe
@pytest.mark.parametrize("name", JOINABLE)
def test_joined_files_are_read_whole(name, opener):
    for other in (name, "24-bit wav", "opus", "m4a"):
        samples, info = heard(made(name) + made(other, second=True), opener)
        alone = heard(made(other, second=True))[0]
        assert info.seconds == pytest.approx(5, abs=0.25)
        assert likeness(samples[-len(alone) :], alone) > 0.99
        assert not info.unread and not info.damaged and "2 recordings joined" in info.warnings[-1]


@given(
    st.lists(st.integers(1, len(BOTH) - 1), max_size=12),
    st.sampled_from([None, 0, 0x7FFFFFFF, 0xFFFFFFFF, 10**6]),
    st.sampled_from([None, 37, 4096]),
)
def test_speech_served_as_many_wavs_gives_the_samples_of_one(cuts, size, piped):
    whole = (BOTH * 32767).astype(np.int16)
    pieces = [bytearray(wav(piece)) for piece in np.split(whole, sorted(set(cuts)))]
    for piece in pieces if size is not None else ():
        piece[4:8] = piece[40:44] = struct.pack("<I", size)
    samples, info = heard(b"".join(pieces), (lambda data: Pipe(data, piped)) if piped else io.BytesIO)
    assert np.array_equal(samples, whole / 32768) and not info.unread


@from_file_and_pipe
@pytest.mark.parametrize("name", CHUNKED)
def test_samples_past_a_stale_header_are_read(name, opener):
    format, codec, options = CHUNKED[name]
    whole = encoded(format, codec, np.concatenate([FIRST, np.zeros(RATE, np.float32), SECOND]), **options)
    stale = made(name)[:200] + whole[200:]
    samples, info = heard(stale, opener)
    assert np.array_equal(samples, heard(whole, opener)[0])
    assert not info.unread and "past the length in its header" in info.warnings[0]


@from_file_and_pipe
@pytest.mark.parametrize("size", [1 << 20, 5 << 20])
def test_samples_past_a_stale_header_are_read_although_they_spell_the_name_of_a_chunk(size, opener):
    rest = b"Ab1 " + struct.pack("<I", size) + pcm(SECOND)
    samples, info = heard(made("wav") + rest, opener)
    assert len(samples) == len(FIRST) + len(rest) // 2 and "past the length" in info.warnings[0]


def test_a_piped_wav_is_heard_past_such_samples_but_not_into_a_large_tag():
    tag = COVER + NOISE * 200
    for rest, seconds in (
        (b"Ab1 \0\0\x50\0" + pcm(SECOND), 5),
        (b"id3 " + struct.pack("<I", len(tag)) + tag, 3),
    ):
        out, _ = start("scan", "-", *LITE).communicate(made("wav") + rest)
        assert json.loads(out.splitlines()[-1])["audio"]["seconds"] == pytest.approx(seconds, abs=0.01)


@from_file_and_pipe
@pytest.mark.parametrize("name", FORMATS)
def test_what_is_appended_is_heard_or_reported(name, opener):
    assert heard(made(name) + NOISE, opener)[1].unread
    for other in ("mp3", "aac", "flac", "wav", "opus", "ts"):
        samples, info = heard(made(name) + made(other, second=True), opener)
        assert info.unread or (len(samples) > 4.8 * RATE and likeness(samples[-2 * RATE :], SECOND) > 0.6)


@pytest.mark.parametrize("name", ["mp3", "aac", "flac", "opus", "webm"])
def test_what_is_put_in_the_middle_is_reported(name):
    data = made(name)
    info = heard(data[: len(data) // 2] + NOISE + data[len(data) // 2 :])[1]
    assert info.unread and "bytes were not decoded" in info.warnings[-1]


def test_codecs_that_make_sound_of_any_bytes():
    amr = b"#!AMR\n" + b"".join(b"\x3c" + NOISE[31 * n :][:31] for n in range(100))
    assert not heard(amr)[1].unread and heard(amr + made("mp3"))[1].unread
    assert heard(amr + amr)[1].seconds == pytest.approx(4, abs=0.01)
    assert heard(made("wav")[:50_000] + made("mp3"))[1].unread


@from_file_and_pipe
def test_a_joined_file_that_cannot_be_opened_is_reported(opener):
    unknown_codec = made("wav")[:20] + b"\x77\x77" + made("wav")[22:]
    for broken in (unknown_codec, made("m4a")[:9000]):
        samples, info = heard(made("wav") + broken, opener)
        assert len(samples) == len(FIRST) and info.unread


def test_audio_that_an_index_leaves_out_is_reported():
    data = encoded("ipod", "aac", BOTH)
    edit = data.index(b"elst") + 12
    info = heard(
        data[:edit] + struct.pack(">I", int.from_bytes(data[edit : edit + 4]) // 5) + data[edit + 4 :]
    )[1]
    assert info.seconds < 2 and info.unread


@from_file_and_pipe
@pytest.mark.parametrize("name", [name for name in FORMATS if name != "au"])
def test_tags_and_padding_are_not_reported(name, opener):
    plain = heard(made(name), opener)[0]
    for trailer in (b"", COVER, APE + b"TAG" + bytes(125), LYRICS, bytes(70_000), b"\xff" * 9000):
        samples, info = heard(made(name) + trailer, opener)
        assert not info.unread and not info.warnings
        assert len(samples) == pytest.approx(len(plain), abs=2000)


@from_file_and_pipe
@pytest.mark.parametrize("name", ["wav", "flac", "mp3", "aac"])
def test_a_leading_cover_is_not_reported(name, opener):
    samples, info = heard(COVER + made(name), opener)
    assert np.array_equal(samples, heard(made(name), opener)[0]) and not info.warnings


@from_file_and_pipe
def test_chunks_boxes_and_covers_between_songs_are_not_reported(opener):
    manifest = struct.pack(">I", len(NOISE) + 8) + b"jumb" + NOISE
    chunks = b"".join(
        name + struct.pack("<I", len(body)) + body for name, body in ((b"C2PA", manifest), (b"id3 ", COVER))
    )
    boxes = b"".join(struct.pack(">I", len(NOISE) + 8) + name + NOISE for name in (b"uuid", b"free", b"sefd"))
    unsized = made("wav").replace(struct.pack("<I", 2 * len(FIRST)), b"\xff" * 4, 1)
    for name, data in [
        ("wav", made("wav") + chunks),
        ("wav", unsized + chunks),
        ("m4a", made("m4a") + boxes),
    ]:
        samples, info = heard(data, opener)
        assert np.array_equal(samples, heard(made(name), opener)[0]) and not info.warnings
    assert not heard(2 * (COVER + made("mp3")), opener)[1].unread


@pytest.mark.parametrize("name", ["wav", "aiff", "flac", "mp3", "opus", "webm", "fragments", "ts"])
def test_a_truncated_file_has_no_unread_bytes(name):
    assert not heard(made(name)[: len(made(name)) * 7 // 10])[1].unread


def with_pause(format):
    """A second in, the sender falls silent for five."""
    with av.open(io.BytesIO(made("webm"))) as source, av.open(file := io.BytesIO(), "w", format) as output:
        stream = output.add_stream_from_template(source.streams.audio[0])
        for packet in (packet for packet in source.demux() if packet.size):
            packet.pts = packet.dts = packet.pts + 5000 * (packet.pts > 1000)
            packet.stream = stream
            output.mux(packet)
    return file.getvalue()


@from_file_and_pipe
@pytest.mark.parametrize("format", ["webm", "ogg", "mp4"])
def test_silence_that_was_not_sent_is_not_damage(format, opener):
    info = heard(with_pause(format), opener)[1]
    assert info.seconds == pytest.approx(8, abs=0.1)
    assert not info.damaged and not info.unread and "5.0 s" in info.warnings[0]


def test_a_jump_over_a_lost_page_is_damage():
    data = bytearray(encoded("ogg", "libopus", BOTH, page_duration="500000"))
    data[len(data) // 2] ^= 1
    assert heard(bytes(data))[1].damaged


def test_only_a_spatial_twin_is_excused():
    def info(codec, *tracks):
        before, _, after = encoded("mov", "pcm_s16le", *tracks).rpartition(b"sowt")
        return heard(before + codec + after)[1]

    twin = info(b"apac", FIRST, FIRST)
    assert not twin.unread and "stream 2" in twin.warnings[0]
    assert info(b"apac", FIRST, BOTH).unread and info(b"zzzz", FIRST, FIRST).unread


def vox(samples):
    """Dialogic's ADPCM, which FFmpeg cannot write."""
    steps, value, index, codes = [int(16 * 1.1**n) for n in range(49)], 0, 0, []
    for sample in (soxr.resample(samples, RATE, 8000) * 2047).tolist():
        code = min(7, int(abs(sample - value) * 4 / steps[index]))
        change = (2 * code + 1) * steps[index] >> 3
        codes.append(code + 8 * (sample < value))
        value += -change if sample < value else change
        index = max(0, min(48, index + (-1, -1, -1, -1, 2, 4, 6, 8)[code]))
    return bytes(high << 4 | low for high, low in zip(codes[::2], codes[1::2], strict=True))


def test_telephone_files_and_silk_are_read_by_name_or_content(tracecli, tmp_path):
    files = {
        "a.ulaw": encoded("mulaw", "pcm_mulaw", FIRST, rate=8000),
        "a.ALAW": encoded("alaw", "pcm_alaw", FIRST, rate=8000),
        "a.g722": encoded("g722", "g722", FIRST),
        "a.sln": encoded("s16le", "pcm_s16le", FIRST, rate=8000),
        "a.sln16": pcm(FIRST),
        "a.vox": vox(FIRST),
        "a.silk": silk(FIRST, tencent=False) + b"\xff\xff",
        "wechat.amr": silk(FIRST),
        "qq.aud": b"#!AMR\n" + silk(FIRST),
        "note": silk(FIRST),
        "really-a-wav.ulaw": made("wav"),
    }
    (folder := tmp_path / "calls").mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
        samples = read_samples(folder / name)
        assert len(samples) == pytest.approx(len(FIRST), abs=400) and likeness(samples, FIRST) > 0.95, name
    (folder / "app.sln").write_text("Microsoft Visual Studio Solution File, Format Version 12.00\n" * 9)
    (folder / "castle.vox").write_bytes(b"VOX \x96\0\0\0MAIN" + NOISE)
    records = tracecli("scan", folder, *LITE).records
    assert [record["path"] for record in records] == [str(folder / name) for name in sorted(files)]
    assert all(record["audio"]["speech_seconds"] > 2.5 and not record["warnings"] for record in records)


def test_a_loud_call_is_not_taken_for_other_data():
    shouted = np.clip(300 * np.diff(soxr.resample(BOTH, RATE, 8000)), -1, 1)
    assert not heard(encoded("mulaw", "pcm_mulaw", shouted), path="a.ulaw")[1].unread


def test_a_raw_stream_holds_little_memory():
    pipe, info = Pipe(pcm(np.tile(BOTH, 20)), 1 << 16), AudioInfo()
    tracemalloc.start()
    count = sum(len(block.samples) for block in decode(pipe, info, Reading(raw_rate=RATE)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 20 * len(BOTH) and peak < 1 << 20


def test_gsm(tmp_path):
    data = ffmpeg(tmp_path, "a.gsm", "-ar", "8000", samples=FIRST)
    samples, info = heard(data, path="a.gsm")
    assert likeness(samples, FIRST) > 0.95 and not info.unread
    assert heard(data + NOISE, path="a.gsm")[1].unread


def test_silk_with_pauses_long_packets_or_a_tail():
    paused = np.concatenate([FIRST, np.zeros(2 * RATE, np.float32), SECOND])
    data = silk(paused, use_dtx=True)
    samples, info = heard(data)
    assert bytes(40) in data and likeness(samples, paused) > 0.95 and not info.damaged and not info.warnings
    assert heard(data + b"\xff\xff" + NOISE)[1].unread

    from pysilk.backends.cffi._silk import ffi, lib

    lib.SKP_Silk_SDK_Get_Encoder_Size(size := ffi.new("int32_t *"))
    state, control = ffi.new("char[]", size[0]), ffi.new("SKP_SILK_SDK_EncControlStruct *")
    lib.SKP_Silk_SDK_InitEncoder(state, control)
    control[0] = (RATE, RATE, RATE // 10, 24000, 0, 0, 0, 0)
    packet, length = ffi.new("uint8_t[]", 1250), ffi.new("int16_t *", 1250)
    tenth = ffi.from_buffer("int16_t[]", pcm(FIRST[RATE:][: RATE // 10]))
    lib.SKP_Silk_SDK_Encode(state, control, tenth, len(tenth), packet, length)
    frame = SilkCodec().decode(ffi.buffer(packet, length[0])[:])
    assert frame.samples / frame.sample_rate == 0.1


def test_what_cannot_be_decoded_is_an_error_that_names_the_cause(tracecli, tmp_path):
    live = encoded("webm", "libopus", BOTH, live="1", cluster_time_limit="1000")
    single = encoded(
        "webm", "libopus", BOTH, live="1", cluster_time_limit="9000", cluster_size_limit="999999"
    )
    m4a, fragments = made("m4a"), made("fragments")
    causes = {
        "DS2": [b"\3ds2" + NOISE],
        "MSV or DVF": [b"MS_VOICE" + NOISE],
        "no index": [m4a[: m4a.index(b"moov") - 4], m4a[:9000], fragments[fragments.index(b"moof") - 4 :]],
        "WebM, with no header": [live[live.index(b"\x1f\x43\xb6\x75") :], live[5001:], single[5001:]],
    }
    (folder := tmp_path / "case").mkdir()
    expected = {}
    for cause, files in causes.items():
        for data in files:
            (path := folder / f"{len(expected)}.bin").write_bytes(data)
            expected[str(path)] = cause
    run = tracecli("scan", folder, *LITE)
    assert run.status == 1 and len(run.records) == len(expected)
    assert all(r["verdict"] == "error" and expected[r["path"]] in r["message"] for r in run.records)


@given(st.sampled_from(sorted(FORMATS)), st.integers(0, 999), st.booleans())
def test_spliced_bytes_give_samples_or_an_audio_error(name, seed, piped):
    draw = random.Random(seed)
    data = bytearray(made(name) + made(draw.choice(sorted(FORMATS)), second=True))
    for _ in range(4):
        at = draw.choice([0, len(made(name))]) + draw.randrange(120)
        data[at : at + draw.randrange(5)] = draw.randbytes(draw.randrange(5))
    try:
        samples, _ = heard(bytes(data), (lambda data: Pipe(data, 5000)) if piped else io.BytesIO)
    except AudioError:
        return
    assert np.isfinite(samples).all()


def test_unheard_bytes_keep_a_person_from_being_cleared(tracecli, awkward, tmp_path):
    person = encoded("flac", "flac", read_samples(awkward["person"]))
    (tmp_path / "a.flac").write_bytes(person + COVER)
    (tmp_path / "b.flac").write_bytes(person + made("opus"))
    tagged, added = tracecli("scan", tmp_path / "a.flac", tmp_path / "b.flac", *LITE).records
    assert (tagged["verdict"], added["verdict"], added["reason"]) == (
        "human",
        "inconclusive",
        "partly_judged",
    )
    assert f"offset {len(person):,}" in added["warnings"][0]
