"""Trains with Lightning, and records the batches that each rank saw."""

import json
import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import feedline as fl


def make_loader(count=22, **settings):
    data = [{"number": float(i)} for i in range(count)]
    return fl.Loader(
        data, batch_size=3, shuffle=True, seed=0, framework="torch", threads=1, **settings
    )


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.seen = {"train": [], "sanity": [], "val": []}

    def training_step(self, batch):
        self.seen["train"].append(batch["index"].tolist())
        return (self.weight - batch["number"]).square().mean()

    def validation_step(self, batch):
        stage = "sanity" if self.trainer.sanity_checking else "val"
        self.seen[stage].append(batch["index"].tolist())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def make_trainer(folder, checkpoints=None, **options):
    saver = ModelCheckpoint(folder, "{step}", save_top_k=-1, **checkpoints or {})
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    defaults = {"accelerator": "cpu", "max_epochs": 3, "callbacks": [saver]}
    return lightning.Trainer(**quiet | defaults | options)


def fit(folder, resume=None, checkpoints=None, train=None, **options):
    model = Recorder()
    # These are made before there is a process group.
    loaders = make_loader() if train is None else train, make_loader(10)
    trainer = make_trainer(folder, checkpoints, **options)
    trainer.fit(model, *loaders, ckpt_path=resume)
    return model.seen | {"weight": model.weight.item()}


if __name__ == "__main__":
    # Lightning starts the second rank by running this file again.
    folder = Path(sys.argv[1])
    ddp = {"devices": 2, "strategy": "ddp"}
    whole = fit(folder, checkpoints={"every_n_train_steps": 6}, **ddp)
    resumed = fit(folder / "again", folder / "step=6.ckpt", **ddp)
    (folder / f"{torch.distributed.get_rank()}.json").write_text(json.dumps([whole, resumed]))
