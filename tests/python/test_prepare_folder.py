"""A prepared set's files: their format, and what interruptions, rivals and changes do to them."""

import fcntl
import json
import os
import pty
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pytest
from declarations import declared, pure
from helpers import CHECKOUT, cli, encode, make_folder, picture, python_command, write
from numpy.testing import assert_array_equal

import feedline as fl

OPS = [fl.DecodeImage(), fl.Resize(16)]
# What the first release wrote. Never change it: every later release must open these bytes.
FORMAT_1 = Path(__file__).parent / "prepared_format_1"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*")}


def times(folder, pattern="*"):
    return {
        file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.glob(pattern)
    }


@pytest.fixture
def photos(tmp_path):
    """They make two shards."""
    return make_folder(tmp_path / "photos", 23)


@pytest.fixture
def path(photos, tmp_path):
    fl.prepare(fl.ImageFolder(photos), OPS, tmp_path / "set")
    return tmp_path / "set"


def format_1_inputs():
    arrays = fl.Arrays(
        image=np.arange(18 * 6, dtype=np.uint8).reshape(18, 1, 2, 3),
        boxes=np.tile(np.float32([0, 0, 2, 1]), (18, 1, 1)),
        audio=np.arange(36, dtype=np.float32).reshape(18, 2),
        sample_rate=np.array([8000] * 17 + [0]),
        label=np.arange(18) % 3 - 1,
        text=[f"n°{i}" for i in range(18)],
    )
    ops = [fl.Pad(1), fl.ConvertBoundingBoxFormat("XYWH"), fl.PadAudio(3)]
    return arrays, [pure(abs, "label"), *ops, fl.ToTensor()]


@pytest.mark.filterwarnings("ignore:Prepared .* are bad")
class TestFormat1:
    def test_it_is_written(self, tmp_path):
        fl.prepare(*format_1_inputs(), tmp_path, on_error="keep")
        ours, first = contents(tmp_path), contents(FORMAT_1)
        assert ours.keys() == first.keys()
        assert all(ours[name] == first[name] for name in ours if name.endswith(".tfrecord"))
        # A Map now has a version in place of a hash, and the shards' checksums cover that.
        manifests = [json.loads(files["manifest.json"]) for files in (ours, first)]
        for manifest in manifests:
            del manifest["ops"][0], manifest["shards"]
        assert manifests[0] == manifests[1]

    def test_it_is_read(self):
        prepared = fl.Prepared(FORMAT_1)
        assert prepared.column("label").tolist() == [-1, 0, 1] * 6
        ops = [fl.RandomGain(0), fl.PadAudio(seconds=0.0005), fl.ConvertBoundingBoxFormat("XYXY")]
        ops = format_1_inputs()[1] + ops
        batch = fl.Loader(fl.Subset(prepared, [16, 1, 0]), ops, batch_size=3).peek()
        image = np.pad(np.arange(96, 102).reshape(1, 2, 3), [(1, 1), (1, 1), (0, 0)])
        assert_array_equal(
            batch["image"][0], np.float32(image.transpose(2, 0, 1)) / 255, strict=True
        )
        assert batch["boxes"][0].tolist() == [[1, 1, 3, 2]]
        assert batch["audio"][0].tolist() == [32, 33, 0, 0]
        assert (batch["label"].tolist(), batch["text"]) == ([0, 0, 1], ["n°16", "n°1", "n°0"])
        with pytest.raises(fl.DataError, match=r"Arrays\[17\]: the sample rate is 0"):
            prepared[17]


@pytest.mark.frameworks
def test_tensorflow_reads_it_as_the_manual_says(path, photos):
    manual = (CHECKOUT / "docs/guides/prepare.md").read_text()
    (code,) = re.findall(r"```python\n(import tensorflow.*?)```", manual, re.DOTALL)
    names = {}
    exec(code.replace("/scratch/train-256", str(path)), names)
    expected = fl.Loader(fl.ImageFolder(photos), OPS, batch_size=1)
    for (image, label), batch in zip(names["dataset"], expected, strict=True):
        assert_array_equal(image.numpy(), batch["image"][0], strict=True)
        assert label == batch["label"][0]


def test_a_matching_set_is_only_opened(path, photos):
    before = times(path)
    copy = shutil.copytree(photos, photos.parent / "copy", copy_function=shutil.copy)
    for root, overwrite in [(photos, False), (copy, False), (photos, True)]:
        fl.prepare(fl.ImageFolder(root), [*OPS, fl.RandomCrop(4)], path, overwrite=overwrite)
    assert times(path) == before


def edit(file):
    write(file, encode(picture(30, 30)))


@pytest.mark.parametrize(
    ("change", "ops", "message"),
    [
        (lambda root: edit(root / "class0/new.jpg"), OPS, "from 23 samples to 24"),
        (lambda root: (root / "class0/000.jpg").unlink(), OPS, "from 23 samples to 22"),
        (
            lambda root: (root / "class0/000.jpg").rename(root / "class1/a.jpg"),
            OPS,
            "other samples",
        ),
        (lambda root: edit(root / "class2/020.jpg"), OPS, "020.jpg differs"),
        (os.stat, [OPS[0], fl.Resize(17)], r"Resize\(size=16\) where ops have Resize\(size=17\)"),
        (os.stat, OPS[:1], "where ops have no more"),
    ],
)
@pytest.mark.filterwarnings("ignore:prepare. the data will grow")
def test_a_different_set_is_replaced_only_on_request(path, photos, tmp_path, change, ops, message):
    before = contents(path) | {"notes.txt": write(path / "notes.txt", b"mine").read_bytes()}
    change(photos)
    with pytest.raises(fl.ConfigError, match=f"{message}.*overwrite=True"):
        fl.prepare(fl.ImageFolder(photos), ops, path)
    assert contents(path) == before
    fl.prepare(fl.ImageFolder(photos), ops, path, overwrite=True)
    fl.prepare(fl.ImageFolder(photos), ops, tmp_path / "new")
    assert contents(path) == contents(tmp_path / "new") | {"notes.txt": b"mine"}


OFFSET = 1


def test_changes_in_other_kinds_of_source_are_noticed(tmp_path, monkeypatch):
    def assert_noticed(message, source, ops, change):
        shutil.rmtree(tmp_path / "set", ignore_errors=True)
        fl.prepare(source(), ops, tmp_path / "set")
        fl.prepare(source(), ops, tmp_path / "set")
        change()
        with pytest.raises(fl.ConfigError, match=message):
            fl.prepare(source(), ops, tmp_path / "set")

    folders = {name: tmp_path / name for name in ("image", "mask")}
    for folder in folders.values():
        write(folder / "a.png", encode(picture(4, 4), "PNG"))
    assert_noticed(
        "a.png differs",
        lambda: fl.PairedFolders(**folders),
        [],
        lambda: edit(tmp_path / "mask/a.png"),
    )

    table = write(tmp_path / "a.csv", b"path,label,text\nimage/a.png,1,one")
    assert_noticed(
        "a.png differs",
        lambda: fl.FileList(table, fields={"text": "text"}),
        [],
        lambda: table.write_bytes(b"path,label,text\nimage/a.png,1,three"),
    )

    rows = [{"n": 1}]
    assert_noticed(r"list\[0\] differs", lambda: rows, [], lambda: rows[0].update(n=2))
    shift = [pure(lambda n: n + OFFSET, "n")]
    assert_noticed(
        "a Map now gives", lambda: rows, shift, lambda: monkeypatch.setitem(globals(), "OFFSET", 2)
    )


def test_a_file_whose_size_and_mtime_stay_is_noticed(tmp_path):
    file = write(tmp_path / "photos/a/0.bmp", encode(picture(4, 4, 0), "BMP"))
    before = file.stat()
    fl.prepare(fl.ImageFolder(tmp_path / "photos"), [], tmp_path / "set")
    while file.stat().st_ctime_ns == before.st_ctime_ns:  # The clock of files is coarse.
        write(file, encode(picture(4, 4, 1), "BMP"))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(fl.ConfigError, match=r"0\.bmp differs"):
        fl.prepare(fl.ImageFolder(tmp_path / "photos"), [], tmp_path / "set")


def test_an_edited_column_is_noticed(photos, tmp_path):
    def prepare(weight, **options):
        table = write(tmp_path / "a.csv", b"path,label,weight\nclass0/000.jpg,a,%d" % weight)
        source = fl.FileList(table, photos)
        return fl.prepare(source, OPS, tmp_path / "set", columns=["weight"], **options)

    prepare(1)
    os.utime(photos / "class0/000.jpg", (0, 0))
    prepare(1)
    with pytest.raises(fl.ConfigError, match=r"000\.jpg differs"):
        prepare(55)
    assert prepare(55, overwrite=True).column("weight").tolist() == [55]


def test_a_table_that_is_edited_after_it_was_opened_is_noticed(photos, tmp_path):
    def source(text):
        table = write(tmp_path / "a.csv", b"path,label,text\nclass0/000.jpg,a," + text)
        return fl.FileList(table, photos, fields=["text"])

    stale, fresh = source(b"old"), source(b"newer")
    assert fl.prepare(stale, OPS, tmp_path / "set")[0]["text"] == "old"
    assert fl.prepare(fresh, OPS, tmp_path / "set", overwrite=True)[0]["text"] == "newer"


@pytest.mark.parametrize("name", ["manifest.json", "unfinished.json"])
@pytest.mark.parametrize("text", [b'{"out": "/feedline-prepared"}', b"feedline-prepared", b"[]"])
@pytest.mark.parametrize("beside", ["notes.txt", ".feedline-lock"])
def test_a_foreign_manifest_is_never_replaced(tmp_path, name, text, beside):
    write(tmp_path / name, text)
    write(tmp_path / beside, b"")
    with pytest.raises(fl.ConfigError, match=f"{name} is not of a prepared set"):
        fl.prepare([{"n": 1}], [], tmp_path, overwrite=True)
    assert (tmp_path / name).read_bytes() == text


def test_foreign_files_are_left_alone(photos, tmp_path):
    source, theirs = fl.ImageFolder(photos), tmp_path / "theirs"
    write(theirs / "thesis.tex", b"years")
    with pytest.raises(fl.ConfigError, match=r'holds other files: "thesis\.tex"'):
        fl.prepare(source, OPS, theirs)
    write(theirs / "manifest.json", b"{}")
    with pytest.raises(fl.ConfigError, match=r"manifest\.json is not of a prepared set"):
        fl.prepare(source, OPS, theirs, overwrite=True)
    assert sorted(os.listdir(theirs)) == ["manifest.json", "thesis.tex"]
    (theirs / "manifest.json").unlink()
    fl.prepare(source, OPS, theirs, overwrite=True)
    assert (theirs / "thesis.tex").read_bytes() == b"years"
    with pytest.raises(fl.ConfigError, match="would become a class"):
        fl.prepare(source, OPS, photos / "prepared")


# 64 samples in 4 shards, of which the last is the largest. ACTION runs when sample 41 is read,
# which no estimate does.
PROGRAM = """
    import os, resource, signal, time, numpy as np, feedline as fl
    path, action, threads = sys.argv[1:]

    class Rows:
        def __len__(self):
            return 64

        def __getitem__(self, index):
            if index == 41:
                exec(action)
            return {"row": bytes([index]) * (9000 if index >= 48 else 100)}

    if action.startswith("resource"):
        exec(action)
    rows = fl.PythonDataset(Rows(), pure=True, version=1, thread_safe=True)
    assert fl.prepare(rows, [], path, threads=int(threads))[63]["row"] == bytes([63]) * 9000
"""


def start(path, action="pass", threads=1, stderr=subprocess.PIPE):
    return subprocess.Popen(
        python_command(PROGRAM, path, action, threads), stderr=stderr, text=True
    )


def outcome(process):
    errors = process.communicate(timeout=300)[1]  # The limit only catches a hang.
    return process.returncode, errors


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    path = tmp_path_factory.mktemp("undisturbed")
    assert outcome(start(path, threads=3)) == (0, "")
    return contents(path)


@pytest.mark.parametrize(
    ("action", "code", "message", "shards"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL, "", 2),
        ("os.kill(os.getpid(), signal.SIGINT); time.sleep(1)", -signal.SIGINT, "KeyboardInt", 2),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000))", 1, "File too large", 3),
    ],
)
def test_it_goes_on_after_an_interruption(tmp_path, undisturbed, action, code, message, shards):
    ended, errors = outcome(start(tmp_path, action))
    assert (ended, message in errors) == (code, True), errors
    with pytest.raises(fl.ConfigError, match="is unfinished"):
        fl.Prepared(tmp_path)
    done = times(tmp_path, "*.tfrecord")
    assert len(done) >= shards
    assert outcome(start(tmp_path)) == (0, "")
    assert contents(tmp_path) == undisturbed
    assert done.items() <= times(tmp_path).items()


def test_ranks_may_all_call_it_and_one_does_the_work(tmp_path, undisturbed):
    action = "print('at work', file=sys.stderr); time.sleep(0.5)"
    ranks = [start(tmp_path / "new/set", action, 2) for _ in range(3)]
    assert sorted(map(outcome, ranks)) == [(0, ""), (0, ""), (0, "at work\n")]
    assert contents(tmp_path / "new/set") == undisturbed


def test_a_rank_waits_out_anothers_work_before_it_refuses(path, photos):
    file = path / "manifest.json"
    whole = file.read_text()
    with open(path / ".feedline-lock") as lock, ThreadPoolExecutor() as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        file.write_text(json.dumps(json.loads(whole) | {"classes": []}))
        rank = pool.submit(fl.prepare, fl.ImageFolder(photos), OPS, path)
        wait([rank], timeout=0.5)  # Time for it to refuse, if it is going to.
        write(path / "next", whole.encode()).rename(file)
        fcntl.flock(lock, fcntl.LOCK_UN)
        assert len(rank.result()) == 23


def test_a_terminal_shows_progress(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    assert outcome(start(tmp_path, stderr=theirs))[0] == 0
    os.close(theirs)
    shown = b""
    with open(ours, "rb", 0) as terminal, pytest.raises(OSError, match="Input/output"):  # noqa: PT012
        while True:
            shown += terminal.read(1 << 16)
    assert b"64/64" in shown


def test_a_set_that_cannot_fit_is_refused_and_replaces_nothing(path):
    class Huge:
        def __len__(self):
            return 10**12

        def __getitem__(self, index):
            return {"row": bytes(10**5)}

    before = contents(path)
    with pytest.raises(fl.Error, match=r"needs about 100\.\d PB, but the disk"):
        fl.prepare(declared(Huge()), [], path, overwrite=True)
    assert contents(path) == before


@pytest.mark.parametrize("name", ["prepared-00001.tfrecord", "prepared-00001.index"])
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda file: os.truncate(file, 0),
        lambda file: os.truncate(file, file.stat().st_size - 1),
        lambda file: file.write_bytes(bytes(file.stat().st_size)),
        lambda file: shutil.copy(str(file).replace("00001", "00000"), file),
    ],
)
def test_a_damaged_shard_is_named_and_mended(path, photos, name, damage):
    whole, others = contents(path), times(path, "*00000*")
    damage(path / name)
    with pytest.raises(fl.DataError, match=f"{name}: .*mends the set"):
        fl.Prepared(path)
    fl.prepare(fl.ImageFolder(photos), OPS, path)
    assert (contents(path), times(path, "*00000*")) == (whole, others)


def test_a_shard_of_another_set_shows_in_the_sample_that_differs(tmp_path):
    for name, middle in [("ours", 1), ("theirs", 7)]:
        fl.prepare(fl.Arrays(n=np.array([0, middle, 2])), [], tmp_path / name)
    shutil.copy(tmp_path / "theirs/prepared-00000.tfrecord", tmp_path / "ours")
    with pytest.raises(fl.DataError, match=r"record 1 of .*another set"):
        fl.Prepared(tmp_path / "ours")[1]


def test_the_manifests_steps_must_be_those_of_the_shards(path, photos):
    manifest = json.loads((path / "manifest.json").read_text())
    manifest["ops"][1]["size"] = 12
    (path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(fl.DataError, match="other steps than the manifest"):
        fl.Prepared(path)
    prepared = fl.prepare(fl.ImageFolder(photos), [OPS[0], fl.Resize(12)], path)
    assert min(prepared[0]["image"].shape[:2]) == 12


@pytest.mark.filterwarnings("ignore:Prepared .* are bad")
def test_a_huge_outline_takes_no_memory(tmp_path):
    fl.prepare(*format_1_inputs(), tmp_path / "set", on_error="keep")
    file = tmp_path / "set/manifest.json"
    manifest = json.loads(file.read_text())
    manifest["outline"][1]["shape"] = [2**24, 4]
    file.write_text(json.dumps(manifest))
    program = """
        import feedline as fl
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        before = peak()
        fl.Loader(fl.Prepared(sys.argv[1]), batch_size=2)
        assert peak() - before < 100_000, "kB"
    """
    subprocess.run(python_command(program, file.parent), check=True)


def test_a_flipped_bit_makes_its_sample_bad(path):
    shard = path / "prepared-00000.tfrecord"
    content = bytearray(shard.read_bytes())
    content[500] ^= 1
    shard.write_bytes(content)
    with pytest.raises(fl.DataError, match=f"000.jpg: .*record 0 of {shard}: .*checksum"):
        fl.Prepared(path)[0]
    assert cli("check", path, code=1).stdout.endswith("23 checked, 1 bad, 0 ignored\n")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "samples": "many"}, "version 3; upgrade feedline"),
        ({"ops": [{"op": "Map"}]}, "fn"),
        ({"samples": 40}, "shards must be a list of 3"),
        ({"samples": 22}, "shard 1: samples must be"),
        ({"samples_per_shard": 0}, "samples_per_shard must be"),
        ({"shards": None}, "lists no shards"),
        ({"ops": [{"op": "Sharpen"}]}, 'no operator "Sharpen"'),
        ({"outline": [{"name": "a", "form": "array int7", "shape": []}]}, "not a field's form"),
    ],
)
def test_a_bad_manifest_is_explained(path, photos, change, message):
    file = path / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(fl.ConfigError, match=f"Prepared: {file}: .*{message}"):
        fl.Prepared(path)
    with pytest.raises(fl.ConfigError, match=f"{message}.*overwrite=True"):
        fl.prepare(fl.ImageFolder(photos), OPS, path)
    assert len(fl.prepare(fl.ImageFolder(photos), OPS, path, overwrite=True)) == 23


def test_another_stream_version_opens_but_does_not_match(path, photos):
    file = path / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"stream_version": 99}))
    with pytest.warns(UserWarning, match="stream version 99"):
        assert fl.Prepared(path)[0]["label"] == 0
    with pytest.raises(fl.ConfigError, match="stream version 99"):
        fl.prepare(fl.ImageFolder(photos), OPS, path)
