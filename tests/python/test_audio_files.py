"""DecodeAudio, and the sources that have audio."""

import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import cli, draws, status, write
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from record_files import example, frames, tar
from sounds import encode, read, sound, through

import feedline as fl

KEEP_CHANNELS = [fl.DecodeAudio(mono=False)]
LOSSLESS = [("WAV", "PCM_16"), ("WAV", "PCM_24"), ("WAV", "FLOAT"), ("RF64", "PCM_16")]
LOSSLESS += [("WAV", "ULAW"), ("WAV", "IMA_ADPCM"), ("FLAC", "PCM_16"), ("FLAC", "PCM_24")]
LOSSY = [("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", "MPEG_LAYER_III")]


def first_error(path, *ops):
    source = fl.AudioFolder(path.parent, labeled=False)
    with pytest.raises(fl.DataError) as error:
        next(iter(fl.Loader(source, [fl.DecodeAudio(), *ops], batch_size=1)))
    assert error.value.sample == str(path)
    return error.value.reason


@pytest.mark.parametrize("kind", ["wav", "flac", "ogg", "mp3"])
def test_real_files_equal_libsndfiles(data, kind):
    compared = 0
    for path in sorted((data / "formats" / kind).iterdir()):
        try:
            expected, _ = read(path.read_bytes())
        except soundfile.LibsndfileError:
            with pytest.raises(fl.DataError, match="not supported"):
                through(KEEP_CHANNELS, path.read_bytes())
            continue
        tolerance = 1e-5 if kind in ("ogg", "mp3") else 0
        assert_allclose(through(KEEP_CHANNELS, path.read_bytes()), expected, 0, tolerance)
        assert_allclose(through([fl.DecodeAudio()], path.read_bytes()), expected.mean(0), 0, 1e-5)
        compared += 1
    assert compared >= 2


@pytest.mark.parametrize(("format", "subtype"), LOSSLESS + LOSSY)
def test_a_crop_is_a_slice_of_the_whole(format, subtype, tmp_path):
    file = encode(sound(400_000, 2), 16000, format, subtype)
    tolerance = 1e-5 if (format, subtype) in LOSSY else 0
    whole = through(KEEP_CHANNELS, file)
    assert_allclose(whole, read(file)[0], 0, tolerance)

    write(tmp_path / "clip.wav", file)
    source = fl.Concat([fl.Subset(fl.AudioFolder(tmp_path, labeled=False), [0] * 12)])
    for first in ([], [fl.Resample(new_freq=11025)]):
        crop = [*first, fl.RandomCropAudio(3000)]
        (sought,) = fl.Loader(source, [*KEEP_CHANNELS, *crop], batch_size=12)
        (sliced,) = fl.Loader(source, [*KEEP_CHANNELS, fl.Map(dict), *crop], batch_size=12)
        assert_allclose(sought["audio"], sliced["audio"], 0, tolerance)


def test_a_crop_reads_only_its_part_of_the_file(tmp_path):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    write(tmp_path / "long.wav", encode(np.zeros(4_000_000, np.float32)))
    ops = [fl.DecodeAudio(8000), fl.RandomCropAudio(seconds=1)]
    with fl.Loader(fl.AudioFolder(tmp_path, labeled=False), ops, batch_size=1) as loader:
        before = bytes_read()
        assert loader.peek()["audio"].shape == (1, 8000)
        assert bytes_read() - before < 2_000_000


def test_undecoded_files_arrive_whole(tmp_path):
    file = encode(sound(100_000))
    write(tmp_path / "long.wav", file)
    source = fl.AudioFolder(tmp_path, labeled=False)
    for ops in ([], [fl.Map(dict)], [fl.Views({"audio": []}, field="audio")]):
        assert fl.Loader(source, ops, batch_size=1).peek()["audio"] == [file]


def claim_ten_hours(format):
    file = bytearray(encode(sound(20_000), 16000, format))
    frames = 10 * 3600 * 16000
    if format == "WAV":
        struct.pack_into("<I", file, file.index(b"data") + 4, 2 * frames)
    elif format == "FLAC":
        struct.pack_into(">I", file, 22, frames)
    else:
        struct.pack_into(">I", file, file.index(b"Xing") + 8, frames // 576)
    return bytes(file)


@pytest.mark.parametrize("format", ["WAV", "FLAC", "MP3"])
@pytest.mark.parametrize("ops", [[], [fl.PadAudio(100, truncate=True)]], ids=["whole", "crop"])
def test_a_header_that_claims_ten_hours(format, ops, tmp_path):
    peak = status("VmPeak")
    reason = first_error(write(tmp_path / "a.wav", claim_ten_hours(format)), *ops)
    assert "the header states" in reason
    assert status("VmPeak") - peak < 1_000_000


@pytest.mark.parametrize("format", ["WAV", "RF64", "FLAC", "OGG", "MP3"])
@pytest.mark.parametrize("length", [30_000, 200_000])
def test_a_cut_off_file_is_bad_whatever_the_crop(format, length, tmp_path):
    file = encode(sound(length), 16000, format)
    path = write(tmp_path / "a.wav", file[: len(file) * 3 // 4])
    assert "cut off" in first_error(path)
    assert "cut off" in first_error(path, fl.PadAudio(100, truncate=True))


def test_a_cut_is_found_at_a_page_in_zeros_and_in_the_last_frame(tmp_path):
    ogg, mp3 = (encode(sound(200_000), 16000, format) for format in ("OGG", "MP3"))
    half = len(ogg) // 2
    for file in (ogg[: ogg.index(b"OggS", half)], ogg[:half].ljust(len(ogg), b"\0"), mp3[:-1]):
        assert "cut off" in first_error(write(tmp_path / "a.wav", file))


@pytest.mark.parametrize("format", ["WAV", "FLAC", "OGG", "MP3"])
def test_tags_in_front_are_passed_over(format, tmp_path):
    file = encode(sound(100_000), 16000, format)
    write(tmp_path / "a.wav", b"ID3\x04\0\0\0\0\x01\x02" + bytes(130) + file)
    write(tmp_path / "b.wav", bytes(500 if format == "MP3" else 0) + file)
    loader = fl.Loader(fl.AudioFolder(tmp_path, labeled=False), KEEP_CHANNELS, batch_size=2)
    assert_allclose(loader.peek()["audio"], [read(file)[0]] * 2, 0, 1e-5)


def test_damage_in_a_short_clip_is_found_whatever_the_crop(tmp_path):
    file = bytearray(encode(sound(60_000), 16000, "FLAC"))
    file[len(file) // 2] ^= 0x55
    path = write(tmp_path / "a.flac", file)
    assert "damaged" in first_error(path, fl.PadAudio(100, truncate=True))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "the file is empty"),
        (encode(np.zeros(0, np.float32)), "the clip is empty"),
        (b"<html>not found</html>", "the file is not AIFF"),
        (b"\0\0\0\x20ftypM4A " + bytes(40), "M4A"),
        (b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\n", "sph2pipe"),
        (encode(sound(100))[:30], "header is damaged"),
        (b"ID3\x04\0\0\0\0\0\x02" + bytes(4000), "MP3"),
        (encode(np.array([0, np.nan], np.float32), subtype="FLOAT"), "not finite"),
        (encode(sound(100), 2_000_000), "sample rate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(content, reason, tmp_path):
    assert reason in first_error(write(tmp_path / "a.wav", content))


def test_files_that_were_written_to_a_pipe_do_not_state_their_length():
    wav, flac = (bytearray(encode(sound(70_000), 16000, format)) for format in ("WAV", "FLAC"))
    expected = read(bytes(wav))[0][0], read(bytes(flac))[0][0]
    struct.pack_into("<I", wav, wav.index(b"data") + 4, 0xFFFFFFFF)
    struct.pack_into(">I", flac, 22, 0)
    for file, whole in zip((wav, flac), expected, strict=True):
        assert_array_equal(through([fl.DecodeAudio()], bytes(file)), whole)
        cropped = through([fl.DecodeAudio(), fl.CenterCropAudio(10)], bytes(file))
        assert_array_equal(cropped, whole[34_995:35_005])


def test_a_clip_that_would_be_too_large_is_refused_unless_it_is_cropped():
    file = encode(sound(100_000), 1)
    with pytest.raises(fl.DataError, match="over the limit"):
        through([fl.DecodeAudio(16000)], file)
    assert through([fl.DecodeAudio(16000), fl.RandomCropAudio(50)], file).shape == (50,)


@pytest.fixture
def mixed():
    """Half a second each, at three rates, in mono and stereo."""
    return {
        "a/1.WAV": encode(sound(4000), 8000),
        "a/2.flac": encode(sound(22050, 2), 44100, "FLAC"),
        "b/3.mp3": encode(sound(24000, 2), 48000, "MP3"),
    }


@pytest.fixture
def clips(mixed, tmp_path):
    for name, file in mixed.items():
        write(tmp_path / "clips" / name, file)
    return tmp_path / "clips"


def test_audio_folder(clips):
    write(clips / "a/._1.wav", b"")
    write(clips / "a/cover.jpg", b"")
    write(clips / "b/4.m4a", b"")
    with pytest.raises(fl.ConfigError, match=r"\.m4a files is not supported"):
        fl.AudioFolder(clips)
    source = fl.AudioFolder(clips, skip_unsupported=True)
    assert (source.classes, source.ignored, list(source[0])) == (["a", "b"], 3, ["audio", "label"])
    columns = [source.column(name).tolist() for name in ("duration", "sample_rate", "channels")]
    assert columns == [[0.5] * 3, [8000, 44100, 48000], [1, 2, 2]]

    loader = fl.Loader(source, [fl.DecodeAudio()], batch_size=3)
    batch = pickle.loads(pickle.dumps(loader)).peek()
    assert [len(clip) for clip in batch["audio"]] == [4000, 22050, 24000]
    assert batch["sample_rate"].tolist() == [8000, 44100, 48000]
    assert batch["label"].tolist() == [0, 0, 1]
    with pytest.raises(fl.ConfigError, match="found no audio files"):
        fl.AudioFolder(Path(__file__).parent / "trainers", labeled=False)


def test_every_source_gives_the_same_batch(mixed, clips, tmp_path):
    members = {f"{name[2]}.{name[4:].lower()}": file for name, file in mixed.items()}
    table = "path,label\n" + "".join(f"{name},{name[0]}\n" for name in mixed)
    sources = [
        fl.AudioFolder(clips),
        fl.WebDataset(write(tmp_path / "a.tar", tar(members))),
        fl.TFRecord(
            write(tmp_path / "a", frames([example({"audio": [f]}) for f in mixed.values()]))
        ),
        fl.FileList(write(clips / "list.csv", table.encode())),
        fl.Concat([[{"audio": file} for file in mixed.values()]]),
    ]
    expected = [through([fl.DecodeAudio(), fl.Resample()], file) for file in mixed.values()]
    for source in sources:
        assert source.column("duration").tolist() == [0.5] * 3
        batch = fl.Loader(source, [fl.DecodeAudio(16000), fl.Stack()], batch_size=3).peek()
        assert_array_equal(batch["audio"], expected)


def test_a_manifest_carries_its_transcripts(clips):
    sentences = ['"Open quote', '"Hello," he said.', 'close here"']
    rows = zip(["a/1.WAV", "a/2.flac", "b/3.mp3"], sentences, strict=True)
    table = write(
        clips / "a.tsv", "\n".join(map("\t".join, [("path", "sentence"), *rows])).encode()
    )
    assert list(fl.FileList(table, quoting=False)[0]) == ["audio"]
    source = fl.FileList(table, quoting=False, fields=["sentence"])
    assert source.column("sentence").tolist() == sentences
    ops = [
        fl.DecodeAudio(8000),
        fl.Map(lambda text: np.frombuffer(text.encode(), np.uint8), "sentence"),
        fl.PadBatch(["audio", "sentence"]),
    ]
    batch = fl.Loader(pickle.loads(pickle.dumps(source)), ops, batch_size=3).peek()
    assert batch["sentence_length"].tolist() == list(map(len, sentences))

    write(table, b"a/1.WAV\t0\t0\n" * 2 + b'a/1.WAV\t"one\t1\na/1.WAV\ttwo"\t2.5\n')
    with pytest.raises(fl.ConfigError, match="quoting=False"):
        fl.FileList(table, labeled=False)
    sample = fl.FileList(table, quoting=False, fields={"text": 1, "weight": 2})[3]
    assert (sample["text"], sample["weight"]) == ('two"', 2.5)
    write(table, b'a/1.WAV\t"Hello," he said.\n')
    assert fl.FileList(table, fields={"text": 1})[0]["text"] == sentences[1]
    with pytest.raises(fl.ConfigError, match="is taken"):
        fl.FileList(table, fields={"audio": 1})


def test_pairs_of_folders_get_one_crop(tmp_path):
    write(tmp_path / "noisy/a.wav", encode(sound(9000), subtype="FLOAT"))
    write(tmp_path / "clean/a.wav", encode(-sound(9000), subtype="FLOAT"))
    source = fl.PairedFolders(audio=tmp_path / "noisy", clean=tmp_path / "clean")
    ops = [fl.DecodeAudio(8000, field=["audio", "clean"]), fl.RandomCropAudio(100)]
    batch = fl.Loader(source, ops, batch_size=1).peek()
    assert_array_equal(batch["audio"], -batch["clean"])
    assert source.column("duration").tolist() == [9 / 16]


def test_buckets_by_duration_pad_little():
    lengths = [1000, 8000, 1100, 8100] * 4
    source = [{"audio": encode(sound(length))} for length in lengths]
    sampler = fl.Buckets(by="duration", boundaries=[0.25])
    loader = fl.Loader(source, [fl.DecodeAudio(), fl.PadBatch()], batch_size=8, sampler=sampler)
    assert sorted(batch["audio"].shape for batch in loader) == [(8, 1100), (8, 8100)]


def test_arrays_are_audio_too(tmp_path):
    words = (sound(100, 3) * 30000).astype(np.int16)
    ops = [fl.CenterCropAudio(10), fl.Vol(1)]
    expected = words[:, 45:55] / np.float32(32768)
    raw = frames([example({"audio": [row.tobytes()]}) for row in words])
    floats = frames([example({"audio": (row / 32768).tolist()}) for row in words])
    for source, first in [
        (fl.Arrays(audio=words), []),
        (fl.TFRecord(write(tmp_path / "raw", raw)), [fl.DecodeRaw(100, "int16", field="audio")]),
        (fl.TFRecord(write(tmp_path / "floats", floats)), []),
        ([{"audio": {"array": row / 32768, "sampling_rate": 8000}} for row in words], []),
        ([{"speech": row} for row in words], [fl.Rename({"speech": "audio"})]),
        ([(row, 0) for row in words], [fl.Rename({"image": "audio"})]),
    ]:
        assert_array_equal(fl.Loader(source, first + ops, batch_size=3).peek()["audio"], expected)
    renamed = draws([fl.Rename({"image": "audio"}), fl.PadBatch()], (words, 0), 1)
    assert renamed["audio_length"].tolist() == [100]
    assert isinstance(draws([], {"audio": words[0]}, 2)["audio"], list)


def test_check(clips, mixed, tmp_path):
    assert cli("check", clips).stdout == "3 checked, 0 bad, 0 ignored\n"
    file = bytearray(encode(sound(300_000), 16000, "FLAC"))
    file[len(file) // 4] ^= 0x55
    bad = write(clips / "b/long.flac", file)
    report = json.loads(cli("check", clips, "--json", code=1).stdout)
    assert [entry["path"] for entry in report["bad"]] == [str(bad)]
    shard = write(tmp_path / "a.tar", tar({"1.mp3": mixed["b/3.mp3"], "2.mp3": b"no"}))
    assert "2 checked, 1 bad" in cli("check", shard, code=1).stdout


def test_preview_shows_spectrograms_with_low_frequencies_at_the_bottom(tmp_path):
    def sheet(given):
        cli("preview", given, "-n", 1, "-o", tmp_path / "sheet.png")
        return np.asarray(Image.open(tmp_path / "sheet.png"))[4:-4, 4:-4].sum(-1, dtype=int)

    def spec(*ops):
        source = fl.AudioFolder(tmp_path / "tone", labeled=False)
        loader = fl.Loader(source, [fl.DecodeAudio(), *ops], batch_size=1)
        return write(tmp_path / "spec.json", json.dumps(loader.spec()).encode())

    write(tmp_path / "tone/a.wav", encode(np.sin(np.arange(16000) * np.pi / 4) / 2))
    for ops in ([], [fl.AmplitudeToDB()], [fl.AmplitudeToDB(), fl.PadBatch(multiple=200)]):
        shown = sheet(spec(fl.Spectrogram(), *ops))
        assert shown.mean(1).argmax() / len(shown) == pytest.approx(0.75, abs=0.02)
    assert sheet(tmp_path / "tone").mean(1).argmax() > 20
    wave = sheet(spec())
    assert (wave > wave.min()).mean() == pytest.approx(0.5, abs=0.05)
