"""fl.DataLoader and fl.Dataset under Trainer, Accelerate, Lightning and Fabric, on two ranks."""

import json
import signal

import pytest
import torch
from helpers import make_folder, numbers, run_python
from launcher import TWO_RANKS, run_trainer

import feedline as fl

OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """For each rank and framework: what it saw with our loader, and with PyTorch's."""
    folder = tmp_path_factory.mktemp("ranks")
    make_folder(folder / "photos", 9)
    variables = [each | {"FEEDLINE_CACHE_DIR": str(folder)} for each in TWO_RANKS]
    run_trainer("data_loader", folder, variables)
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in (0, 1)]


@pytest.mark.parametrize(("name", "count"), [("accelerate", 97), ("fabric", 37), ("lightning", 37)])
def test_the_ranks_see_what_they_do_with_torchs_loader(ranks, name, count):
    first_epoch = set()
    for rank in ranks:
        ours, theirs = rank[f"with_{name}"]
        assert ours == theirs
        first_epoch.update(*ours["train"][: len(ours["train"]) // 2])
    assert first_epoch == set(range(count))
    assert ranks[0][f"with_{name}"] != ranks[1][f"with_{name}"]


def test_accelerates_schedule_and_metrics(ranks):
    seen, _ = ranks[0]["with_accelerate"]
    # Two epochs of 13 batches are 14 steps on two ranks, since the last one is filled up.
    assert seen["rates"] == pytest.approx([1 - step / 13 for step in range(14)])
    assert seen["metrics of 97"] == list(range(97))
    assert seen["metrics of 103"] == list(range(103))


def test_a_killed_trainer_resumes_with_the_same_samples(tmp_path):
    make_folder(tmp_path / "photos", 9)
    variables = [each | OFFLINE for each in TWO_RANKS]
    run_trainer("trainer", tmp_path, variables, status=-signal.SIGKILL)
    run_trainer("trainer", tmp_path, variables)
    first_epoch = set()
    for rank in 0, 1:
        whole, killed, resumed = (
            list(map(json.loads, (tmp_path / f"{name}-{rank}.txt").read_text().splitlines()))
            for name in ("whole", "killed", "resumed")
        )
        assert len(whole) == 18  # So step 8 is within the second epoch.
        assert (killed, resumed) == (whole[:10], whole[8:])
        first_epoch.update(*whole[:6])
    assert first_epoch == set(range(45))


def test_trainer_is_refused_a_loader_before_it_trains(tmp_path):
    from accelerate.state import AcceleratorState
    from transformers import Trainer, TrainingArguments

    class WithLoader(Trainer):
        def get_train_dataloader(self):
            return fl.Loader(numbers(8), batch_size=2, framework="torch")

    try:
        arguments = TrainingArguments(tmp_path, use_cpu=True, report_to=[])
        trainer = WithLoader(torch.nn.Linear(1, 1), arguments, train_dataset=numbers(8))
        with pytest.raises(fl.ConfigError, match=r"train_dataset=fl\.Dataset"):
            trainer.train()
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)


def test_lift_survives_lightning_if_its_hook_is_the_first_to_import_the_class(folder):
    program = """
        import torch, feedline as fl
        from lightning.fabric.utilities.data import _replace_dunder_methods, _update_dataloader
        from torchvision import datasets, transforms
        dataset = datasets.ImageFolder(sys.argv[1], transforms.ToTensor())
        with _replace_dunder_methods(torch.utils.data.DataLoader, "dataset"):
            loaders = [fl.DataLoader(dataset, lift=lift) for lift in (False, True)]
        print(*(_update_dataloader(each, [0]).dataset is dataset for each in loaders))
    """
    assert run_python(program, folder) == "True False\n"
