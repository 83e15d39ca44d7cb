"""Trains with Hugging Face's Trainer, until it is killed. A second run resumes from there."""

import os
import signal
import sys
from pathlib import Path

import torch
from transformers import Trainer, TrainerCallback, TrainingArguments

import feedline as fl

FOLDER = Path(sys.argv[1])


class Model(torch.nn.Module):
    def __init__(self, name):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.log = FOLDER / f"{name}-{os.environ['RANK']}.txt"

    def forward(self, pixel_values, labels):
        with self.log.open("a") as file:
            print(labels.tolist(), file=file)
        return {"loss": (self.weight - pixel_values.mean()).square()}


class Killer(TrainerCallback):
    def on_step_end(self, args, state, control, **unused):
        if state.global_step == 10:
            torch.distributed.barrier()
            os.kill(os.getpid(), signal.SIGKILL)


def train(name, callbacks=(), checkpoint=None):
    photos = fl.ImageFolder(FOLDER / "photos")
    source = fl.Arrays(image=[photos[i % len(photos)]["image"] for i in range(45)], label=range(45))
    ops = [fl.DecodeImage(), fl.RandomResizedCrop(8), fl.ToTensor()]
    dataset = fl.Dataset(source, [*ops, fl.Rename({"image": "pixel_values"})])
    arguments = TrainingArguments(
        FOLDER / name,
        per_device_train_batch_size=4,
        num_train_epochs=3,
        save_steps=8,
        dataloader_num_workers=1,
        dataloader_pin_memory=False,
        use_cpu=True,
        ddp_backend="gloo",
        report_to=[],
        disable_tqdm=True,
    )
    trainer = Trainer(Model(name), arguments, train_dataset=dataset, callbacks=list(callbacks))
    trainer.train(resume_from_checkpoint=checkpoint)


if __name__ == "__main__":
    checkpoint = FOLDER / "killed" / "checkpoint-8"
    if not checkpoint.exists():
        train("whole")
        train("killed", [Killer()])
    train("resumed", checkpoint=str(checkpoint))
    os._exit(0)  # See with_accelerate.py.
