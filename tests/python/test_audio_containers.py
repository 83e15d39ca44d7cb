"""Audio files as real tools leave them: piped, interrupted, tagged twice, or cut from a stream."""

import io
import struct

import numpy as np
import pytest
import soundfile
from helpers import encode as encode_image
from helpers import picture, write
from numpy.testing import assert_allclose, assert_array_equal
from record_files import tar
from sounds import encode, read, sound, through

import feedline as fl

TAG = b"ID3\3\0\0\0\0\0\x40" + bytes(64)
START = [fl.PadAudio(100, truncate=True)]
FORMATS = [("NIST", "PCM_16"), ("NIST", "ULAW"), ("AIFF", "PCM_24"), ("AIFF", "FLOAT")]
FORMATS += [("AU", "PCM_16"), ("AU", "ULAW"), ("CAF", "PCM_16"), ("W64", "PCM_16")]


def decoded(file, ops=()):
    return through([fl.DecodeAudio(mono=False), *ops], bytes(file))


def assert_refused(file, reason):
    for ops in ([], START):
        with pytest.raises(fl.DataError, match=reason):
            decoded(file, ops)


@pytest.mark.parametrize(("format", "subtype"), FORMATS)
def test_other_containers_are_read_unless_cut_off(format, subtype):
    file = encode(sound(70_000, 2), 16000, format, subtype)
    expected = read(file)[0]
    assert_array_equal(decoded(file), expected)
    assert_array_equal(decoded(file, [fl.CenterCropAudio(10)]), expected[:, 34_995:35_005])
    assert_refused(file[:-4], "cut off")
    assert_refused(file[: len(file) // 2], "cut off")


def test_their_extensions_in_folders_lists_and_shards(tmp_path):
    formats = {"1.SPH": "NIST", "2.aiff": "AIFF", "3.aif": "AIFF", "4.au": "AU", "5.caf": "CAF"}
    files = {name: encode(sound(8000), 16000, format) for name, format in formats.items()}
    for name, file in files.items():
        write(tmp_path / "clips/a" / name, file)
    for source in [
        fl.AudioFolder(tmp_path / "clips"),
        fl.FileList(write(tmp_path / "clips/a/list.txt", "\n".join(files).encode())),
        fl.WebDataset(write(tmp_path / "a.tar", tar(files))),
    ]:
        assert source.column("duration").tolist() == [0.5] * len(files)


@pytest.mark.parametrize(
    "size",
    [0, 0x7FFFEFFF, 0x7FFFEFFC, 0x7FFF0000, 0x7FFFFFD3, 0x80000000, 0xFFFFFFDB, 0xFFFFFFFF],
    ids=hex,
)
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_a_wav_whose_writer_could_not_state_its_size(size, subtype, tmp_path):
    whole = encode(sound(40_000, 2), subtype=subtype)
    file, data = bytearray(whole), whole.index(b"data")
    struct.pack_into("<I", file, data + 4, size)
    for total in (0, min(size + data, 0xFFFFFFFF), len(file) - 8):
        struct.pack_into("<I", file, 4, total)
        assert_array_equal(decoded(file), read(whole)[0])
    write(tmp_path / "a.wav", TAG + file)
    assert fl.AudioFolder(tmp_path, labeled=False).column("duration").tolist() == [2.5]


@pytest.mark.parametrize(
    ("format", "marker", "distance", "layout", "size"),
    [
        ("RF64", b"ds64", 16, "<Q", 0),
        ("AIFF", b"SSND", 4, ">I", 0),
        ("AIFF", b"SSND", 4, ">I", 0x7F000008),
        ("AU", b".snd", 8, ">I", 0),
        ("AU", b".snd", 8, ">i", -1),
        ("CAF", b"data", 4, ">q", -1),
        ("W64", b"data", 16, "<q", 2**63 - 1),
    ],
)
def test_other_containers_without_a_size(format, marker, distance, layout, size):
    whole = encode(sound(4000), 16000, format)
    file = bytearray(whole)
    struct.pack_into(layout, file, whole.index(marker) + distance, size)
    assert_array_equal(decoded(file), read(whole)[0])


def test_a_wav_that_counts_its_header_as_audio():
    file = bytearray(encode(sound(4000)))
    struct.pack_into("<I", file, file.index(b"data") + 4, len(file) - 8)
    assert_array_equal(decoded(file), read(bytes(file))[0])
    assert_refused(file[:-2], "cut off")


def test_metadata_after_an_empty_wav_is_not_audio():
    note = b"INFOISFT\4\0\0\0tool"
    file = encode(np.zeros(0, np.float32)) + b"LIST" + struct.pack("<I", len(note)) + note
    assert_refused(file, "the clip is empty")


@pytest.mark.parametrize("format", ["WAV", "FLAC", "OGG", "MP3", "AIFF"])
@pytest.mark.parametrize("front", [TAG * 2, TAG * 5, (TAG + bytes(300)) * 2], ids=len)
def test_any_number_of_tags(format, front):
    file = encode(sound(20_000), 16000, format)
    assert_allclose(decoded(front + file + b"TAG" + bytes(125)), read(file)[0], 0, 1e-5)


@pytest.mark.parametrize(("rate", "mode"), [(44100, "CONSTANT"), (22050, "VARIABLE"), (8000, None)])
def test_an_mp3_that_was_cut_out_of_a_stream_at_any_byte(rate, mode):
    stream = io.BytesIO()
    soundfile.write(
        stream, sound(40_000), rate, format="MP3", bitrate_mode=mode, compression_level=0.5
    )
    stream = stream.getvalue()
    whole = read(stream)[0][0]
    pieces = [{"audio": stream[start:-7]} for start in range(2000, 2600)]
    for batch in fl.Loader(pieces, [fl.DecodeAudio()], batch_size=100):
        assert set(batch["sample_rate"]) == {rate}
        for clip in batch["audio"]:
            assert len(whole) * (1 - 2600 / len(stream)) - 4000 < len(clip) < len(whole)
    # Once the decoder has settled, the samples are the stream's own.
    part = clip[-4000:-3000]
    start = np.correlate(whole, part).argmax()
    assert_allclose(part, whole[start : start + len(part)], 0, 1e-4)


def test_other_data_is_not_taken_for_an_mp3():
    rng = np.random.default_rng(0)
    quiet_samples = b"\1\0" + rng.integers(-900, 900, 50_000).astype("<i2").tobytes()
    for file in (quiet_samples, encode_image(picture(200, 200)), rng.bytes(200_000)):
        assert_refused(file, "the file is not AIFF")
    for front in (b"", TAG):
        assert_refused(front + b"\xff\xf1\x50\x80" + rng.bytes(20_000), "AAC, which is not")
        assert_refused(front + b"\0\0\0\x20ftypM4A " + rng.bytes(20_000), "M4A, which is not")


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
def test_no_part_of_an_ogg_file_is_passed_over(subtype):
    file = encode(sound(400_000), 16000, "OGG", subtype)
    short = encode(sound(8000), 16000, "OGG", subtype)
    for chain in (file + short, short + file, short * 2, short + TAG + short):
        assert_refused(chain, "chain of several Ogg streams")
    page = file.index(b"OggS", len(file) // 4)
    assert_refused(file[:page] + file[file.index(b"OggS", page + 1) :], "page is missing")
    damaged = bytearray(file)
    damaged[page + 400] ^= 1
    assert_refused(damaged, "damaged")
