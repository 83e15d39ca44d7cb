"""A stream's states, on the same ranks and on others."""

import json
import random
import re
import signal
import subprocess
from collections import Counter
from itertools import islice

import pytest
from helpers import assert_same_batches, python_command
from remote_servers import web_site
from stream_cases import DRAW, FORMATS, labels, open_stream, stream_of, take, visits, write_shards

import feedline as fl


def saved(loader):
    return json.loads(json.dumps(loader.state_dict()))


@pytest.mark.parametrize("epoch_size", [None, 23])
@pytest.mark.parametrize("shuffle", [{}, {"shuffle": True, "shuffle_buffer": 12}])
@pytest.mark.parametrize("kind", FORMATS)
def test_the_rest_is_identical_after_every_step(tmp_path, kind, shuffle, epoch_size):
    stream = stream_of(tmp_path, [9, 1, 0, 14, *[2] * 8], kind)
    base = fl.Loader(stream, [DRAW], batch_size=5, seed=1, epoch_size=epoch_size, **shuffle)
    expected = take(base.replace(), 30)
    loader = base.replace()
    for step in range(20):
        state = saved(loader)
        ahead = base.replace()
        ahead.load_state_dict(state)
        assert_same_batches(take(ahead, 10), expected[step : step + 10])
        loader = base.replace()
        loader.load_state_dict(state)
        take(loader, 1)


def visits_by_pass(stream, ops, total, seed, passes):
    """Returns the pass of each visit, from a loader that is never interrupted."""
    loader = fl.Loader(stream, ops, batch_size=total, seed=seed)
    return {visit: number for number in range(passes) for visit in visits(loader)}


@pytest.mark.parametrize("seed", range(40))
def test_random_interruptions_and_world_sizes_lose_and_repeat_nothing(tmp_path, seed):
    dice = random.Random(seed)
    counts = [dice.choice([1, 3, 10, 25]) for _ in range(dice.choice([1, 2, 5, 19]))]
    stream = stream_of(tmp_path, counts, dice.choice(FORMATS))
    keeps = fl.Filter(lambda label: label % 3 != 1, field="label", pure=True)
    ops = [*dice.choice([[], [keeps]]), DRAW]
    shuffle = dice.choice([{}, *({"shuffle": True, "shuffle_buffer": n} for n in (2, 9, 100))])
    settings = {"seed": seed, "epoch_size": dice.choice([7, 50, 1000]), **shuffle}

    seen, states = [], None

    def run(ranks, batch_size, steps):
        after = []
        for rank in range(ranks):
            here = {"rank": rank, "world_size": ranks, "threads": dice.randint(1, 3)}
            with fl.Loader(stream, ops, batch_size=batch_size, **here, **settings) as loader:
                if states:
                    loader.load_state_dict(dice.sample(states, len(states)))
                seen.extend(visits(take(loader, steps)))
                after.append(saved(loader))
        return after

    for _ in range(8):
        states = run(dice.randint(1, 5), dice.randint(1, 4), dice.randint(0, 6))
    # One rank then finishes every pass that any has begun, and some more.
    begun = max(
        state.get("stream", {"parts": [{"pass": 0}]})["parts"][0]["pass"] for state in states
    )
    passes, total = begun + 2, sum(counts)
    while (states := run(1, 16, 4))[0]["stream"]["parts"][0]["pass"] < passes:
        pass

    pass_of = visits_by_pass(stream, ops, total, seed, passes)
    times = Counter(seen)
    assert max(times.values()) == 1
    assert pass_of.keys() <= times.keys()


TRAINER = """
    import json, os, sys
    from stream_cases import DRAW, open_stream, visits
    import feedline as fl

    pattern, checkpoint = sys.argv[1:]
    loader = fl.Loader(open_stream(pattern), [DRAW], batch_size=3, shuffle=True, shuffle_buffer=20)
    seen = []
    if os.path.exists(checkpoint):
        seen, state = json.load(open(checkpoint))
        loader.load_state_dict(state)
    for batch in loader.repeat():
        seen += visits([batch])
        with open(checkpoint + ".new", "w") as file:
            json.dump([seen, loader.state_dict()], file)
        os.replace(checkpoint + ".new", checkpoint)
        print(flush=True)
"""


def test_a_killed_process_goes_on_from_its_checkpoint(tmp_path):
    write_shards(tmp_path, [30, 5, 60, 11])
    pattern, checkpoint, dice = f"{tmp_path}/*.tar", tmp_path / "checkpoint", random.Random(0)
    for _ in range(4):
        command = python_command(TRAINER, pattern, checkpoint)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as trainer:
            for _ in range(dice.randint(5, 30)):
                assert trainer.stdout.readline()
            trainer.send_signal(signal.SIGKILL)
    seen, state = json.loads(checkpoint.read_text())
    settings = {"shuffle": True, "shuffle_buffer": 20, "seed": state["seed"]}
    expected = visits(
        take(fl.Loader(open_stream(pattern), [DRAW], batch_size=3, **settings), len(seen))
    )
    assert list(map(tuple, seen)) == expected[: len(seen)]


@pytest.mark.usefixtures("isolated")
@pytest.mark.parametrize("kind", ["tar", "tfrecord"])
def test_a_resume_reads_only_what_is_left(tmp_path, serve, kind):
    paths = write_shards(tmp_path, [100] * 4, kind, size=2000)
    server = serve(web_site(tmp_path))
    stream = open_stream(f"{server.url}/{{00000..00003}}.{kind}")
    with fl.Loader(stream, batch_size=10, shuffle=True, shuffle_buffer=50, seed=1) as first:
        head, state = take(first, 25), saved(first)
    server.requests.clear()
    second = first.replace()
    second.load_state_dict(state)
    assert sorted(labels([*head, *second])) == list(range(400))
    ranges = [re.findall(r"\d+", r.headers["range"]) for r in server.requests if r.method == "GET"]
    left = sum(path.stat().st_size for path in paths) * 150 / 400
    assert sum(int(last) - int(first) + 1 for first, last in ranges) < 1.1 * left


@pytest.mark.usefixtures("isolated")
def test_cancelled_batches_are_not_read_again(tmp_path, serve):
    write_shards(tmp_path, [3000], "tar.gz")  # It fills the read-ahead, and takes one request.
    server = serve(web_site(tmp_path))
    stream = open_stream(f"{server.url}/00000.tar.gz")
    ops = [fl.On(fl.Processes(1), [fl.Map(lambda sample: sample)])]
    loader = fl.Loader(stream, ops, batch_size=4, shuffle=True, shuffle_buffer=50, epoch_size=20)
    server.requests.clear()
    next(iter(loader))
    seen = [*labels(loader), *labels(islice(loader, 2)), *labels(loader)]
    downloads = [request for request in server.requests if request.headers["range"] != "bytes=0-0"]
    assert len(downloads) <= 2  # The next pass may be read ahead.
    assert seen == labels(take(fl.Loader.from_spec(loader.replace(ops=[]).spec()), 12))


@pytest.mark.unseeded
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_new_loader_or_another_epoch_number_goes_on_in_the_stream(tmp_path, shuffle):
    loader = fl.Loader(stream_of(tmp_path, [25, 35]), batch_size=5, shuffle=shuffle, epoch_size=20)
    first = labels(loader)
    loader = loader.replace(ops=[DRAW], batch_size=4)
    second = labels(loader)
    loader.set_epoch(7)
    assert sorted(first + second + labels(loader)) == list(range(60))
    loader.set_epoch(0)
    assert labels(loader) == first


def test_a_resumed_stream_goes_on_with_a_smaller_epoch_or_an_unused_seed(tmp_path):
    loader = fl.Loader(stream_of(tmp_path, [90]), batch_size=5, epoch_size=40)
    take(loader, 6)
    loader.load_state_dict(saved(loader))
    assert labels(loader.replace(epoch_size=10)) == list(range(30, 40))
    assert labels(loader.replace(seed=2)) == list(range(30, 40))


def test_a_replaced_shard_is_noticed(tmp_path):
    loader = fl.Loader(stream_of(tmp_path, [40]), batch_size=4, shuffle=True, seed=1)
    take(loader, 2)
    resumed = fl.Loader(stream_of(tmp_path, [60]), batch_size=4, shuffle=True, seed=1)
    resumed.load_state_dict(saved(loader))
    with pytest.raises(fl.DataError, match="has changed"):
        list(resumed)


def test_states_that_do_not_fit_are_refused(tmp_path):
    paths = write_shards(tmp_path, [20, 20, 20])
    base = fl.Loader(open_stream(paths), batch_size=2, seed=1, epoch_size=40, rank=0, world_size=3)
    ranks = [base.replace(rank=rank) for rank in range(3)]
    for loader in ranks:
        take(loader, 2)
    states = [saved(loader) for loader in ranks]
    take(ranks[2], 1)
    same_names = stream_of(tmp_path / "other", [20, 20, 20], first=60)
    broken = json.loads(json.dumps(states[0]))
    broken["stream"]["parts"][0]["buffer"][1] = 3
    for loader, state, message in [
        (base, states[1], "This is rank 0 of 3, and got the states of the ranks \\[1\\] of 3"),
        (base.replace(world_size=2), states[0], "list of all 3 states"),
        (base, [states[0], states[1], states[1]], "list of all 3 states"),
        (base, [*states[:2], saved(ranks[2])], "of one step of one run"),
        (base, broken, "buffer must be as it was saved"),
        (base.replace(source=open_stream(paths[:2])), states[0], "stream of other shards"),
        (base.replace(source=same_names), states[0], "stream of other shards"),
        (base.replace(source=fl.WebDataset(paths)), states[0], "is from a stream"),
        (base.replace(epoch_size=None), states[0], "with epoch_size"),
        (base.replace(shuffle=True), states[0], "order is"),
    ]:
        with pytest.raises(fl.ConfigError, match=message):
            loader.load_state_dict(state)
