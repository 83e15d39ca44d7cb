"""The JPEG index changes speed, and never a pixel."""

import io
import json
import os
import random
import shutil
import subprocess

import numpy as np
import pytest
from helpers import apply, cli, encode, picture, pillow, python_command, run_python, write
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl

pytestmark = pytest.mark.filterwarnings("ignore:some JPEGs will stay slower")
COUNT = 12


def make_photos(root, count=COUNT):
    for i in range(count):
        write(
            root / f"a/{i:03}.jpg", encode(picture(130, 150 + i, i), quality=92, subsampling=i % 3)
        )
    return root


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return make_photos(tmp_path_factory.mktemp("photos"))


def load(root):
    """Holds one epoch to Pillow, and returns the index's hits and the loader."""
    source = fl.ImageFolder(root)
    once = lambda epoch: range(0 if epoch else len(source))  # noqa: E731
    ops = [fl.DecodeImage(), fl.Pad((-37, -21, -9, -50))]
    with fl.Loader(source, ops, batch_size=1, sampler=once, threads=2) as loader:
        for index, batch in enumerate(loader):
            assert_array_equal(batch["image"][0], pillow(source[index]["image"])[21:-50, 37:-9])
    return loader.stats()["index_hits"], loader


def hits(root):
    return load(root)[0]


def files(cache):
    return {path.name: path for path in cache.rglob("*") if path.is_file()}


def test_the_first_epoch_fills_it_for_later_runs_and_copies(photos, cache, tmp_path):
    assert hits(photos) == 0
    assert run_python("import test_index; print(test_index.hits(sys.argv[1]))", photos) == "12\n"
    assert hits(shutil.copytree(photos, tmp_path / "copy")) == COUNT
    assert set(files(cache)) == {"slots", *(f"records-{number}" for number in range(16))}


def test_it_is_a_small_share_of_real_photos(data, cache):
    assert json.loads(cli("index", data / "photos", "--json").stdout)["added"] > 240
    photo_bytes = sum(path.stat().st_size for path in (data / "photos").glob("*/*"))
    assert sum(path.stat().st_size for path in files(cache).values()) < 0.04 * photo_bytes


def test_it_defaults_to_the_users_cache_folder(photos, tmp_path, monkeypatch):
    monkeypatch.delenv("FEEDLINE_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    for variable, folder in (("HOME", ".cache/feedline"), ("XDG_CACHE_HOME", "feedline")):
        monkeypatch.setenv(variable, str(tmp_path))
        load(photos)
        assert "slots" in files(tmp_path / folder)


def test_a_replaced_image_is_indexed_anew(tmp_path):
    path = make_photos(tmp_path, 1) / "a/000.jpg"
    other = encode(picture(130, 150, seed=5), quality=90, subsampling=0)
    size = max(len(other), path.stat().st_size)
    write(path, path.read_bytes().ljust(size, b"\0"))
    before = path.stat()
    assert (hits(tmp_path), hits(tmp_path)) == (0, 1)
    write(path, other.ljust(size, b"\0"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (hits(tmp_path), hits(tmp_path)) == (0, 1)


DAMAGE = {
    "flipped bits": lambda old: bytes(b ^ (i % 97 == 0 and b != 0) for i, b in enumerate(old)),
    "noise": lambda old: random.Random(0).randbytes(len(old)),
    "zeros": lambda old: bytes(len(old)),
    "cut": lambda old: old[: len(old) // 2 + 3],
    "shifted": lambda old: old[10:] + old[:10],
    "removed": lambda old: None,
}


@pytest.mark.parametrize("name", ["records", "slots"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_costs_speed_and_mends_itself(photos, cache, name, damage):
    load(photos)
    for path in cache.glob(f"*/{name}*"):
        content = DAMAGE[damage](path.read_bytes())
        path.unlink() if content is None else path.write_bytes(content)
    assert hits(photos) < COUNT or (name, damage) == ("slots", "flipped bits")
    assert hits(photos) == COUNT


def test_it_stays_within_its_budget(photos, cache, monkeypatch):
    monkeypatch.setenv("FEEDLINE_INDEX_BUDGET", "6 kB")
    with pytest.warns(UserWarning, match="reached its budget"):
        assert "reached its budget" in load(photos)[1].explain()
    assert 0 < hits(photos) < COUNT
    assert sum(path.stat().st_size for path in files(cache).values()) <= 6000
    assert "FEEDLINE_INDEX_BUDGET" in cli("index", photos, code=1).stdout


def test_a_running_loader_forgets_that_it_was_full_once_it_is_cleared(photos, monkeypatch):
    monkeypatch.setenv("FEEDLINE_INDEX_BUDGET", "6 kB")
    order = lambda epoch: [COUNT - 1] if epoch else range(COUNT)  # noqa: E731
    source, ops = fl.ImageFolder(photos), [fl.DecodeImage(), fl.CenterCrop(16)]
    with fl.Loader(source, ops, batch_size=1, sampler=order, threads=1) as loader:
        list(loader)
        assert "reached its budget" in loader.explain()
        added = loader.stats()["index_added"]
        cli("cache", "clear")
        list(loader)
        assert loader.stats()["index_added"] == added + 1
        assert "reached its budget" not in loader.explain()


def test_a_budget_of_zero_turns_it_off(photos, cache, monkeypatch):
    monkeypatch.setenv("FEEDLINE_INDEX_BUDGET", "0")
    assert (hits(photos), hits(photos), list(cache.iterdir())) == (0, 0, [])
    monkeypatch.setenv("FEEDLINE_INDEX_BUDGET", "lots")
    with pytest.raises(fl.ConfigError, match=r'FEEDLINE_INDEX_BUDGET must be .* got "lots"'):
        load(photos)


def test_a_folder_that_cannot_be_made_or_a_pipe_in_it_costs_speed(photos, cache, monkeypatch):
    load(photos)
    for records in list(cache.glob("*/records-*")):
        records.unlink()
        os.mkfifo(records)
    assert hits(photos) == 0
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(write(cache / "file", b"") / "below"))
    assert "cannot be written: Not a directory" in load(photos)[1].explain()


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("mount -o remount,ro $DISK", "12 0 Read-only"),
        ("cat /dev/zero > $DISK/filler 2>/dev/null || true", "12 0 nearly full"),
    ],
    ids=["read-only", "full"],
)
def test_a_disk_that_takes_no_more_still_serves_what_it_has(
    photos, cache, tmp_path, state, expected
):
    private = ["unshare", "--mount", "--map-root-user"]
    mount = 'mount -t tmpfs -o size=256k none "$DISK"'
    environment = os.environ | {"DISK": str(cache)}
    if subprocess.run([*private, "sh", "-c", mount], env=environment).returncode != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("cannot mount a private disk")
    write(tmp_path / "a/new.jpg", encode(picture(200, 200, seed=99), quality=95))
    program = f"""
        import subprocess, test_index
        old, new = sys.argv[1:]
        test_index.load(old)
        subprocess.run({state!r}, shell=True, check=True)
        problem = test_index.load(new)[1].explain()
        words = [word for word in ("Read-only", "nearly full") if word in problem]
        print(test_index.hits(old), test_index.hits(new), *words)
    """
    command = [
        *private,
        "sh",
        "-c",
        f'{mount} && exec "$@"',
        "-",
        *python_command(program, photos, tmp_path),
    ]
    assert subprocess.check_output(command, env=environment, text=True) == expected + "\n"


WRITER = """
    import feedline as fl, helpers, itertools
    photo = open(sys.argv[1], "rb").read()
    class Copies:  # Each has another trailer, and so an entry of its own.
        def __len__(self): return 3000
        def __getitem__(self, i): return photo + str(i).encode()
    expected = helpers.pillow(photo)[57:73, 67:83]
    ops = [fl.DecodeImage(), fl.CenterCrop(16)]
    loader = fl.Loader(Copies(), ops, batch_size=100, shuffle=True, seed=int(sys.argv[2]))
    for batch in loader:
        assert (batch["image"] == expected).all()
        stats = loader.stats()
        print(stats["index_hits"], stats["index_misses"], flush=True)
"""


def test_concurrent_and_killed_writers_leave_a_store_that_works(photos):
    def start(seed):
        command = python_command(WRITER, photos / "a/000.jpg", seed)
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    writers = [start(seed) for seed in range(6)]
    for victim in writers[:3]:
        victim.stdout.readline()
        victim.kill()
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers[3:]] == [0, 0, 0]
    found, missed = map(int, start(9).communicate()[0].splitlines()[-1].split())
    assert found >= 2970
    assert missed <= 30  # Two writers may take one slot, which costs an entry until the next epoch.


def test_a_damaged_jpeg_gets_one_verdict_with_any_crop_and_any_index(monkeypatch):
    rng = random.Random(0)
    whole = encode(picture(96, 128), quality=95, restart_marker_blocks=7)
    verdicts = set()
    for _ in range(60):
        file = bytearray(whole)
        file[rng.randrange(700, len(file))] = rng.choice([0, 255, rng.randrange(256)])
        outcomes = set()
        for budget in ("0", "1GB", "1GB"):
            monkeypatch.setenv("FEEDLINE_INDEX_BUDGET", budget)
            for crop in ([], [fl.Pad((0, 0, -120, -90))], [fl.Pad((-120, -90, 0, 0))]):
                try:
                    outcomes.add(apply([fl.DecodeImage(), *crop], bytes(file)) is not None)
                except fl.DataError as error:
                    outcomes.add(error.reason)
        assert len(outcomes) == 1
        verdicts |= outcomes
    assert True in verdicts
    assert len(verdicts) > 1


def test_the_commands_fill_show_and_clear_it(tmp_path, cache):
    make_photos(tmp_path)
    write(tmp_path / "other.png", encode(picture(9, 9), "PNG"))
    precious = write(cache / "precious", b"not ours")
    assert json.loads(cli("cache", "--json").stdout)["entries"] == 0
    assert "12 added, 0 already indexed, 1 of a kind" in cli("index", tmp_path).stdout
    assert "0 added, 12 already" in cli("index", tmp_path).stdout
    assert "12 images" in cli("cache").stdout
    write(tmp_path / "cut.jpg", (tmp_path / "a/000.jpg").read_bytes()[:5000])
    assert "cut.jpg: the JPEG is truncated" in cli("index", tmp_path, code=1).stdout
    write(cache / "jpeg-index-1/records", b"of an earlier release")
    cli("cache", "clear")
    assert list(cache.iterdir()) == [precious]


@pytest.mark.parametrize("options", [{"subsampling": 0}, {"subsampling": 2}, {"progressive": True}])
@pytest.mark.parametrize("reduction", [2, 4, 8])
def test_dct_scaling_is_pillows_draft(reduction, options):
    file = encode(picture(640, 480), **options)
    size = (320 // reduction, 240 // reduction)
    image = Image.open(io.BytesIO(file))
    image.draft("RGB", (480 // reduction, 640 // reduction))
    ours = apply([fl.DecodeImage(dct_scaling=True), fl.Resize(size)], file)
    assert_array_equal(ours, apply([fl.Resize(size)], np.asarray(image)))


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_dct_scaling_keeps_the_geometry(orientation):
    """On steep gradients, a crop that was off by part of a block would show."""
    y, x = np.indices((413, 589))
    waves = [128 + 120 * np.sin(axis / 45) for axis in (x, y, x + y)]
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = encode(np.dstack(waves).astype(np.uint8), quality=98, subsampling=0, exif=exif)
    ops = [fl.RandomHorizontalFlip(), fl.RandomCrop((391, 397)), fl.Resize((24, 24))]
    exact, scaled = (
        fl.Loader(
            [file] * 16, [fl.DecodeImage(exif=True, dct_scaling=on), *ops], batch_size=16
        ).peek()
        for on in (False, True)
    )
    assert 0 < np.abs(exact["image"].astype(int) - scaled["image"]).mean() < 0.6


def test_explain_says_whether_dct_scaling_applies(photos):
    for between, applies in (([], True), ([fl.Pad(1)], False)):
        ops = [fl.DecodeImage(dct_scaling=True), *between, fl.Resize(8)]
        plan = fl.Loader(fl.ImageFolder(photos), ops, batch_size=1).explain()
        assert ("DCT-scale" in plan) == applies


def test_dct_scaling_stays_within_its_stated_error_on_photos(data):
    def batch(on, size):
        ops = [fl.DecodeImage(dct_scaling=on), fl.RandomResizedCrop(size)]
        return fl.Loader(fl.ImageFolder(data / "photos"), ops, batch_size=250).peek()["image"]

    for size in (16, 32, 64):
        error = batch(True, size).astype(int) - batch(False, size)
        assert 0 < np.abs(error).mean() < 1
        assert abs(error.mean()) < 0.2
