"""Trains with Accelerate, once through and once from a state saved within an epoch."""

import json
import os
import sys
from pathlib import Path

import pytest
import torch
from accelerate import Accelerator

import feedline as fl

DATA = [{"number": float(i)} for i in range(22)]


def train(folder, resume):
    accelerator = Accelerator(cpu=True)
    loader = fl.Loader(DATA, batch_size=3, shuffle=True, seed=0, framework="torch", threads=1)
    for use in len, iter:
        with pytest.raises(fl.ConfigError, match=r"use fl\.DataLoader"):
            use(loader)
    loader = loader.replace(rank=accelerator.process_index, world_size=accelerator.num_processes)
    torch.manual_seed(0)
    model = torch.nn.Linear(1, 1, dtype=torch.float64)
    optimizer = torch.optim.SGD(model.parameters(), 0.001)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    accelerator.register_for_checkpointing(loader)
    if resume:
        accelerator.load_state(folder)

    seen = []
    for _ in range(loader.epoch, 3):
        for batch in loader:
            optimizer.zero_grad()
            accelerator.backward(model(batch["number"][:, None]).square().mean())
            optimizer.step()
            seen.append(batch["index"].tolist())
            if len(seen) == 6 and not resume:
                accelerator.save_state(folder)

    gathered = []
    for batch in loader.replace(shuffle=False, last="pad"):
        numbers, index = accelerator.gather((batch["number"], batch["index"]))
        gathered += numbers[index >= 0].tolist()
    weight = accelerator.unwrap_model(model).weight.item()
    return {"train": seen, "gathered": gathered, "weight": weight}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    runs = [train(folder / "state", resume) for resume in (False, True)]
    (folder / f"{torch.distributed.get_rank()}.json").write_text(json.dumps(runs))
    torch.distributed.destroy_process_group()
    # Gloo's thread may still be freeing the last gather's tensors, and PyTorch aborts if Python
    # shuts down meanwhile. test_process.py checks the loader's own exit.
    os._exit(0)
