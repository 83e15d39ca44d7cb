"""Rows that stand for parts of audio files, against soundfile."""

import gzip
import json
import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sounds
from helpers import assert_same_batches, cli, encode, picture, write
from numpy.testing import assert_allclose, assert_array_equal
from remote_servers import file_reply

import feedline as fl

RATE = 16000
WAV = sounds.encode(sounds.sound(3 * RATE, 2))
WAVE = sounds.read(WAV)[0]


@pytest.fixture
def table(tmp_path):
    """Writes rows or text as a table beside a.wav, which has 3 s of stereo."""
    write(tmp_path / "a.wav", WAV)

    def make(rows, name="manifest.json"):
        text = rows if isinstance(rows, str) else "".join(json.dumps(row) + "\n" for row in rows)
        return write(tmp_path / name, (gzip.compress if ".gz" in name else bytes)(text.encode()))

    return make


def nemo(offset=None, duration=None, file="a.wav"):
    times = {"offset": offset, "duration": duration}
    return {"audio_filepath": file, "text": "a"} | {k: v for k, v in times.items() if v is not None}


def clips(source):
    (batch,) = fl.Loader(source, [fl.DecodeAudio(mono=False)], batch_size=len(source))
    return batch["audio"]


def assert_parts(source, *spans):
    for clip, (start, end) in zip(clips(source), spans, strict=True):
        assert_array_equal(clip, WAVE[:, round(start * RATE) : round(end * RATE)], strict=True)


@pytest.mark.parametrize("seconds", [2, 90])  # The longer files are read in parts.
@pytest.mark.parametrize(
    ("format", "subtype", "channels", "tolerance"),
    [
        ("WAV", "PCM_16", 1, 0),
        ("WAV", "PCM_24", 2, 0),
        ("WAV", "FLOAT", 3, 0),
        ("FLAC", "PCM_16", 2, 0),
        ("NIST", "ULAW", 1, 0),
        ("OGG", "VORBIS", 2, 1e-5),
        ("OGG", "OPUS", 1, 5e-3),  # After a seek, its decoder never quite converges.
        ("MP3", None, 2, 1e-5),
    ],
)
def test_random_segments_equal_slices_of_the_whole(
    table, tmp_path, seconds, format, subtype, channels, tolerance
):
    file = sounds.encode(sounds.sound(seconds * RATE, channels), RATE, format, subtype)
    write(tmp_path / "long", file)
    wave = sounds.read(file)[0]
    rng = random.Random(0)
    last = wave.shape[1] - RATE
    spans = [(0, 100), (last, RATE), (last + RATE - 1, 1)]
    spans += [(rng.randrange(last), rng.randrange(1, RATE)) for _ in range(40)]
    source = fl.FileList(table([nemo(a / RATE, n / RATE, "long") for a, n in spans]))
    for i, (clip, (first, count)) in enumerate(zip(clips(source), spans, strict=True)):
        assert_allclose(clip, wave[:, first : first + count], rtol=0, atol=tolerance, strict=True)
        assert_array_equal(sounds.read(source[i]["audio"])[0], clip)


def test_nemos_times(table):
    rows = [nemo(1, 0.5), nemo(2.5), nemo(2.5, 0), nemo(2.5, 0.9), nemo(0, 3), nemo(None, 1.25)]
    with pytest.warns(UserWarning, match='"duration" on line 2'):
        source = fl.FileList(table(rows))
    assert_parts(source, (1, 1.5), (2.5, 3), (2.5, 3), (2.5, 3), (0, 3), (0, 1.25))
    assert source.column("duration").tolist() == [0.5, 0.5, 0.5, 0.9, 3, 1.25]
    assert list(source[0]) == ["audio", "text", "duration"]


def test_a_rounded_duration_leaves_the_file_whole(table):
    source = fl.FileList(table([nemo(None, 2.995), nemo(None, 3.2), nemo(None, 3.5)]))
    assert [row["audio"] for row in source] == [WAV] * 3


def test_times_are_rounded_to_the_nearest_frame(table):
    (clip,) = clips(fl.FileList(table([nemo(1.001, 0.0001)])))  # 16015.999... and 1.6 frames.
    assert_array_equal(clip, WAVE[:, 16016:16018])


def test_any_list_of_clips_may_have_offsets(table):
    rows = [{"wav": "a.wav", "duration": 1}, {"wav": "a.wav", "offset": 1, "duration": 0.5}]
    assert_parts(fl.FileList(table(rows)), (0, 3), (1, 1.5))
    assert_parts(fl.FileList(table(rows[1:]), offset_column=""), (0, 3))


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ("path,offset,duration\na.wav,1,0.5\n", {"offset_column": "offset"}),
        ("path;from;to\na.wav;1;1.5\n", {"offset_column": "from", "end_column": "to"}),
        ("a.wav\t1\t.5\n", {"offset_column": 1, "duration_column": 2}),
        (
            [{"path": "a.wav", "t": {"a": 1, "b": 1.5}}],
            {"offset_column": "t.a", "end_column": "t.b"},
        ),
        ([{"file_name": "a.wav", "offset": 1, "duration": 0.5}], {"offset_column": "offset"}),
        ([{"path": "a.wav", "start": 1, "end": 1.5}], {"offset_column": "start"}),
        ([{"audio_filepath": "a.wav", "start": 1, "end": 1.5}], {"offset_column": "start"}),
        ([{"path": "a.wav", "offset": 1, "end": 1.5}], {}),
        ([{"path": "a.wav", "offset": 1, "end": 1.51, "duration": 0.5}], {}),
    ],
)
def test_named_columns_of_times(table, rows, options):
    source = pickle.loads(pickle.dumps(fl.FileList(table(rows, "list.txt"), **options)))
    assert_parts(source, (1, 1.5))
    assert "label" not in source[0]
    assert source.column("duration").tolist() == [0.5]


@pytest.mark.parametrize(
    "rows", ["path,label,offset\na.wav,0,1\n", [{"file_name": "a.wav", "offset": 1}]]
)
def test_csv_and_hugging_faces_metadata_list_whole_files(table, rows):
    with pytest.warns(UserWarning, match='pass offset_column="offset"'):
        assert fl.FileList(table(rows, "list.txt"))[0]["audio"] == WAV
    assert fl.FileList(table(rows, "list.txt"), offset_column="")[0]["audio"] == WAV


@pytest.mark.parametrize(
    ("rows", "advice", "quiet"),
    [
        ([{"path": "a.wav", "start": 1, "duration": 2}], 'offset_column="start"', ""),
        ([{"path": "a.wav", "end": 2, "start": 1}], 'offset_column="start"', ""),
        ([{"path": "a.wav", "end": 2}], 'end_column="end"', ""),
        ([nemo(0) | {"end": 2}], 'end_column="end"', "offset"),
        ("path,label,Start,End\na.wav,0,1,2\n", 'offset_column="Start"', ""),
    ],
)
@pytest.mark.filterwarnings("error")
def test_an_unused_start_or_end_causes_a_warning(table, rows, advice, quiet):
    with pytest.warns(UserWarning, match=f'{advice}, and otherwise offset_column="{quiet}"'):
        assert fl.FileList(table(rows, "list.txt"))[0]["audio"] == WAV
    assert fl.FileList(table(rows, "list.txt"), offset_column=quiet)[0]["audio"] == WAV


def test_only_the_audio_of_a_row_is_cut(table, tmp_path):
    image = write(tmp_path / "a.jpg", encode(picture(4, 4))).read_bytes()
    row = {"audio_file_name": "a.wav", "image_file_name": "a.jpg", "start": 1, "end": 2}
    source = fl.FileList(table([row]), offset_column="start")
    assert_parts(source, (1, 2))
    assert source[0]["image"] == image


def cut(start=1, duration=0.5, channel=(0, 1), sources=None, transforms=None, texts=("a",)):
    """Returns a row as Lhotse's `CutSet.to_file` writes it."""
    return {
        "id": "cut",
        "start": start,
        "duration": duration,
        "channel": channel,
        "supervisions": [
            {
                "id": "s",
                "recording_id": "r",
                "start": 0,
                "duration": 0.1,
                "channel": channel,
                "text": text,
            }
            for text in texts
        ],
        "recording": {
            "id": "r",
            "sources": sources or [{"type": "file", "channels": [0, 1], "source": "a.wav"}],
            "sampling_rate": RATE,
            "num_samples": 3 * RATE,
            "duration": 3,
            "channel_ids": [0, 1],
            **({"transforms": transforms} if transforms else {}),
        },
        "type": "MonoCut" if isinstance(channel, int) else "MultiCut",
    }


def test_lhotses_cuts(table, tmp_path):
    write(tmp_path / "b.wav", sounds.encode(WAVE[0], subtype="FLOAT"))
    sources = [
        {"type": "file", "channels": c, "source": f} for c, f in [([0, 1], "a.wav"), ([2], "b.wav")]
    ]
    rows = [
        cut(texts=["one", "two"]),
        cut(0, 3, texts=[]),
        cut(0, 3, channel=1),
        cut(2, 1, channel=2, sources=sources),
    ]
    source = fl.FileList(table(rows, "cuts.jsonl.gz"))
    expected = [WAVE[:, 16000:24000], WAVE, WAVE[1:], WAVE[:1, 32000:]]
    for clip, wave in zip(clips(source), expected, strict=True):
        assert_array_equal(clip, wave, strict=True)
    assert [row["text"] for row in source] == ["one two", "", "a", "a"]
    assert source[0]["supervisions.text"] == ["one", "two"]
    assert source.column("duration").tolist() == [0.5, 3, 3, 1]
    assert source.column("channels").tolist() == [2, 2, 1, 1]
    assert list(fl.FileList(table(rows), fields={"words": "text"})[0]) == ["audio", "words"]


COMMAND = [{"type": "command", "channels": [0, 1], "source": "sph2pipe a.sph"}]
OFFSET = {"offset_column": "offset"}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([nemo(0, 1), nemo(-1, 1)], {}, "line 2 has the offset -1"),
        ([nemo("1:30", 1)], {}, '"1:30" for "offset", which must be a number'),
        ([nemo(0, 1e300)], {}, r"line 1 has the duration 1e\+300"),
        ([nemo(0, 1)], {"offset_column": "start"}, 'no row has a value for "start"'),
        ([nemo(0, 1)], {"end_column": "end"}, "end_column needs offset_column="),
        ([{"path": "a.wav", "offset": 1, "stop": 2}], {}, 'line 1 has "offset", but no "duration"'),
        ([{"path": "a.wav", "offset": 1, "end": 2, "duration": 3}], {}, 'but an "end" at 2 s'),
        ("path,offset,duration\na.wav,1,0\n", OFFSET, "line 2 has the duration 0"),
        ("path;offset;duration\na.wav;1,5;1\n", OFFSET, 'line 2 has "1,5" for a time'),
        ("path,offset\na.wav,1\n", OFFSET, "needs duration_column= or end_column="),
        ("path,offset,end\na.wav,2,1\n", OFFSET | {"end_column": "end"}, "line 2 ends at 1 s"),
        ("path,offset,duration\na.jpg,2,1\n", OFFSET, "offset_column is for audio"),
        ([cut(), {"id": "m", "tracks": [], "type": "MixedCut"}], {}, "line 2 is a cut that mixes"),
        ([cut(transforms=[{"name": "Speed"}])], {}, "the transform Speed.*save_audios"),
        ([cut(sources=COMMAND)], {}, 'of the type "command"'),
        ([cut(channel=5)], {}, "the channel 5, which none of its sources has"),
        ([cut()["recording"]], {}, "give the one with the cuts"),
        (cut()["supervisions"], {}, "give the one with the cuts"),
    ],
)
def test_bad_times_and_cuts_are_explained(table, tmp_path, rows, options, message):
    write(tmp_path / "a.jpg", encode(picture(4, 4)))
    with pytest.raises(fl.ConfigError, match=message):
        fl.FileList(table(rows, "list.txt"), **options)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (nemo(3, 1), r"a\.wav from 3 s: the segment starts at 3\.000 s, but the file has only 3\."),
        (nemo(2, 1.6), r"a\.wav from 2 s: the segment ends at 3\.600 s"),
        (nemo(None, 3.6), r"a\.wav: the segment ends at 3\.600 s, but the file has only 3\."),
        (
            cut(0, 60) | {"recording": cut()["recording"] | {"duration": 60}},
            r"a\.wav: the segment ends at 60\.000 s",
        ),
        (nemo(1, 1e-6), "shorter than one frame"),
        (nemo(0.1, 0.1, "cut.flac"), r"cut\.flac from 0\.1 s: .*(cut off|damaged)"),
    ],
)
def test_a_segment_that_its_file_lacks_is_a_bad_sample(table, tmp_path, row, message):
    write(tmp_path / "cut.flac", sounds.encode(sounds.sound(20 * RATE), format="FLAC")[:200_000])
    with pytest.raises(fl.DataError, match=message):
        fl.FileList(table([row]))[0]


@pytest.mark.parametrize("rate", [16000, 44100])  # An MP3 frame has 576 or 1,152 values.
@pytest.mark.parametrize(
    ("seconds", "skipped", "trailer"),
    [(3, 0, b""), (20, 0, b"TAG".ljust(128)), (20, 2000, b"TAG".ljust(128))],
    ids=["short", "ID3v1", "no LAME tag"],
)
def test_segments_of_a_joined_mp3_equal_slices_of_the_whole(
    table, tmp_path, rate, seconds, skipped, trailer
):
    pieces = [sounds.sound(seconds * rate + 7 * seed, 2, seed) for seed in range(1, 4)]
    file = b"".join(sounds.encode(piece, rate, "MP3") + trailer for piece in pieces)
    write(tmp_path / "a.mp3", file[skipped:])
    # soundfile stops after the first piece, so the oracle is a decoding without any seek.
    (wave,) = clips(fl.FileList(table([nemo(file="a.mp3")])))
    assert wave.shape[1] > 2.9 * seconds * rate
    join = pieces[0].shape[-1]
    firsts = [join - 100, join, join + 1, wave.shape[1] - 3000]
    firsts += random.Random(0).sample(range(wave.shape[1] - 3000), 30)
    source = fl.FileList(table([nemo(first / rate, 3000 / rate, "a.mp3") for first in firsts]))
    for clip, first in zip(clips(source), firsts, strict=True):
        assert_allclose(clip, wave[:, first : first + 3000], rtol=0, atol=1e-5)


def test_a_file_that_is_replaced_is_scanned_again(table, tmp_path):
    write(tmp_path / "a.mp3", b"")
    source = fl.FileList(table([nemo(50, 1, "a.mp3")]))
    for seed in range(2):
        file = sounds.encode(sounds.sound((60 + seed) * RATE, 2, seed), format="MP3")
        write(tmp_path / "a.mp3", file)
        expected = sounds.read(file)[0][:, 50 * RATE : 51 * RATE]
        assert_allclose(clips(source)[0], expected, rtol=0, atol=1e-5)


def test_buckets_and_crops_see_only_the_segment(table):
    source = fl.FileList(table([nemo(i / 10, 0.1 + i % 2) for i in range(8)]))
    sampler = fl.Buckets(by="duration", boundaries=[0.5])
    loader = fl.Loader(source, [fl.DecodeAudio(), fl.PadBatch()], batch_size=4, sampler=sampler)
    assert sorted(batch["audio"].shape for batch in loader) == [(4, 1600), (4, 17600)]
    crop = [fl.DecodeAudio(8000), fl.RandomCropAudio(seconds=0.05), fl.Drop(["text", "duration"])]
    files = [
        row | {"audio": sounds.encode(clip, subtype="FLOAT")}
        for row, clip in zip(source, clips(source), strict=True)
    ]
    assert_same_batches(fl.Loader(source, crop, batch_size=4), fl.Loader(files, crop, batch_size=4))


@pytest.mark.parametrize(("format", "most_requests"), [("WAV", 4), ("FLAC", 12), ("MP3", 3)])
def test_a_remote_segment_is_read_without_the_rest(
    table, tmp_path, serve, isolated, format, most_requests
):
    file = write(tmp_path / "long", sounds.encode(sounds.sound(400 * RATE, 2), format=format))
    local = fl.FileList(table([nemo(offset, 1, "long") for offset in (10, 300)]))
    server = serve(lambda request: file_reply(request, tmp_path / request.path[1:]))
    remote = fl.FileList(f"{server.url}/manifest.json")
    assert remote[0] == local[0]
    sent = []
    server.fault = lambda request, reply: sent.append(len(reply.body) * (request.method == "GET"))
    assert remote[1] == local[1]
    assert len(sent) <= most_requests
    assert sum(sent) < file.stat().st_size / 3


@pytest.mark.parametrize("pieces", [1, 3])  # A joined MP3's tag has the length of its first piece.
def test_concurrent_segments_scan_an_mp3_once(table, tmp_path, serve, isolated, pieces):
    piece = sounds.encode(sounds.sound(600 // pieces * RATE, 2), format="MP3")
    file = write(tmp_path / "a.mp3", piece * pieces)
    (wave,) = clips(fl.FileList(table([nemo(file="a.mp3")])))
    offsets = [0, 199, 200, 399, *range(5, 500, 42)]
    table([nemo(offset, 2, "a.mp3") for offset in offsets])
    server = serve(lambda request: file_reply(request, tmp_path / request.path[1:]))
    remote = fl.FileList(f"{server.url}/manifest.json")
    ranges = []
    server.fault = lambda request, reply: ranges.append(request.headers.get("range", ""))
    with ThreadPoolExecutor(len(offsets)) as pool:
        samples = list(pool.map(remote.__getitem__, range(len(offsets))))
    for sample, offset in zip(samples, offsets, strict=True):
        expected = wave[:, offset * RATE : (offset + 2) * RATE]
        assert_allclose(sounds.read(sample["audio"])[0], expected, rtol=0, atol=1e-5)
    # No segment lies near the end, so only a scan reads there.
    unused = file.stat().st_size * 0.99
    spans = [map(int, span) for span in re.findall(r"(\d+)-(\d+)", " ".join(ranges))]
    assert sum(first <= unused <= last for first, last in spans) == 1


@pytest.mark.parametrize("edit", [nemo(1.5, 1), nemo(1, 0.5), nemo(None, 1)])
def test_states_caches_and_prepared_sets_notice_other_times(table, tmp_path, edit):
    def loader(**settings):
        source = fl.FileList(tmp_path / "manifest.json", fields=[])
        return fl.Loader(source, [fl.DecodeAudio()], batch_size=2, **settings)

    table([nemo(0, 1), nemo(1, 1)])
    with loader(cache=fl.Cache(disk="1GB")) as before:
        state = before.state_dict()
        list(before)
    fl.prepare(before.dataset, [], tmp_path / "set")
    table([nemo(0, 1), edit])
    assert_same_batches(loader(cache=fl.Cache(disk="1GB")), loader())
    with pytest.raises(fl.ConfigError, match="source"):
        loader().load_state_dict(state)
    with pytest.raises(fl.ConfigError, match="the source has changed"):
        fl.prepare(loader().dataset, [], tmp_path / "set")


def test_a_prepared_set_notices_a_changed_recording(table, tmp_path):
    source = fl.FileList(table([nemo(1, 0.5)]))
    prepared = fl.prepare(source, [], tmp_path / "set")
    assert_parts(prepared, (1, 1.5))
    assert prepared.column("duration").tolist() == [0.5]
    write(tmp_path / "a.wav", sounds.encode(np.zeros(2 * RATE)))
    with pytest.raises(fl.ConfigError, match=r"a\.wav from 1 s differs"):
        fl.prepare(source, [], tmp_path / "set")


def test_the_command_checks_a_manifest(table):
    assert (
        "a.wav from 5 s" in cli("check", table([nemo(1, 1), nemo(5, 1)], "a.jsonl"), code=1).stdout
    )
