"""What the docs' examples take for granted: made-up files, and the reader's own variables."""

import json

import numpy as np
import sounds
from helpers import encode, make_folder, picture, write
from record_files import tar, tfrecord
from table_files import arrow_bytes, image_table, parquet_bytes

COUNT = 6
JPEG = encode(picture(48, 64))
MASK = encode(picture(48, 64)[..., 0] // 64, "PNG")
RECORDS = tfrecord({"image": [JPEG], "label": [0]})
SHARD = tar({"0.jpg": JPEG, "0.cls": b"0"})
TABLE = image_table([JPEG] * 3, range(3))
CAPTIONED_SHARD = tar({"0.jpg": JPEG, "0.txt": b"a small photo", "0.json": b'{"similarity": 0.4}'})

SPEC = {
    "source": {"type": "ImageFolder", "root": "imagenet/train"},
    "ops": [
        {"op": "DecodeImage"},
        {"op": "Resize", "size": 256},
        {"op": "RandomCrop", "size": 224},
        {"op": "ToTensor"},
    ],
    "settings": {"batch_size": 2, "shuffle": True},
}

SCRIPT = """
import time
import feedline as fl

loader = fl.Loader.from_spec("train.json")

def step(batch):
    time.sleep(0.002)
"""


def _coco(images, annotations):
    thing = {"category_id": 1, "bbox": [8, 8, 40, 30], "segmentation": [[8, 8, 48, 8, 48, 38]]}
    content = {
        "images": [
            {"id": i, "file_name": f"{i}.jpg", "height": 48, "width": 64} for i in range(COUNT)
        ],
        "annotations": [
            {"id": i + 1, "image_id": i, "area": 600, "iscrowd": 0, **thing} for i in range(COUNT)
        ],
        "categories": [{"id": 1, "name": "thing"}],
    }
    return {annotations: json.dumps(content)} | {f"{images}/{i}.jpg": JPEG for i in range(COUNT)}


# A page gets each set of files whose key it mentions.
FILES = {
    "speech/train": {"speech/train/yes/1.wav": sounds.encode(sounds.sound(9000))},
    "photos": {  # So few that `prepare` does not warn of their growth.
        **{f"photos/train/class{i}/0.jpg": JPEG for i in range(3)},
        "train.json": json.dumps(SPEC).replace("imagenet", "photos"),
    },
    "coco/train2017": _coco("coco/train2017", "coco/annotations/instances_train2017.json"),
    "coco/val2017": _coco("coco/val2017", "coco/annotations/instances_val2017.json"),
    "pedestrians": {"pedestrians/photos/a.jpg": JPEG, "pedestrians/instances/a.png": MASK},
    "val2017": _coco("val2017", "instances_val2017.json"),
    "train.txt": {"train.txt": "class0/000.jpg 0\nclass1/001.jpg 1\n"},
    "labels.csv": {
        "labels.csv": "id,breed,split\n"
        + "".join(f"{i},{('pug', 'boxer')[i % 2]},{('val', 'train')[i > 4]}\n" for i in range(20)),
        **{f"train/{i}.jpg": JPEG for i in range(20)},
    },
    "VOC2012": {"VOC2012/JPEGImages/a.jpg": JPEG, "VOC2012/SegmentationClass/a.png": MASK},
    "gtFine": {
        "leftImg8bit/train/ulm/a_leftImg8bit.png": encode(picture(48, 64), "PNG"),
        "gtFine/train/ulm/a_gtFine_labelIds.png": MASK,
        "gtFine/train/ulm/a_gtFine_color.png": MASK,
    },
    "cifar/train-": {"cifar/train-0": RECORDS},
    "imagenet/train-": {
        "imagenet/train-0": tfrecord(
            {"image/encoded": [JPEG], "image/class/label": [1], "image/filename": [b"a.JPEG"]}
        )
    },
    "train-{000000..001023}.tar": {f"train-{i:06}.tar": SHARD for i in range(1024)},
    "web/": {f"web/{i:05}.tar": CAPTIONED_SHARD for i in range(100)},
    "curated": {"curated/a.jpg": JPEG, "curated/a.txt": "a small photo"},
    "voc/*.tgz": {"voc/0.tgz": tar({"0.jpeg": JPEG, "0.seg.png": MASK})},
    "food/data/": {
        f"{root}/data/{split}-00000-of-00001.parquet": parquet_bytes(TABLE)
        for root in ("food", "bucket")
        for split in ("train", "test")
    },
    'fl.Arrow("saved"': {
        "saved/dataset_dict.json": '{"splits": ["train"]}',
        "saved/train/data.arrow": arrow_bytes(TABLE),
        "saved/train/dataset_info.json": "{}",
        "saved/train/state.json": json.dumps(
            {"_data_files": [{"filename": "data.arrow"}], "_format_kwargs": {}}
            | {"_output_all_columns": False}
            | dict.fromkeys(["_fingerprint", "_format_columns", "_format_type", "_split"])
        ),
    },
    "://": {
        "bucket/imagenet/train/class0/0.jpg": JPEG,
        "bucket/train/0.tar": SHARD,
        "bucket/train-0": RECORDS,
        **{f"site/train-{i:03}.tar": SHARD for i in range(128)},
    },
}


def make_files(folder, text):
    for split in ("train", "val"):
        make_folder(folder / "imagenet" / split, COUNT)
    files = {"train.json": json.dumps(SPEC), "train.py": SCRIPT}
    for key, more in FILES.items():
        files |= more if key in text else {}
    for name, content in files.items():
        write(folder / name, content.encode() if isinstance(content, str) else content)
    np.save(folder / "images.npy", [picture(8, 8, i) for i in range(COUNT)])


# Code that runs before the first example of a section. Every page has `step(*batch)` too, and `fl`
# unless it imports that itself.
GIVEN = {
    "README.md#feedline": """
from torchvision import datasets, transforms

dataset = datasets.ImageFolder("imagenet/train", transforms.ToTensor())
""",
    "CONTRIBUTING.md#add-an-operator": """
import numpy as np
from helpers import apply, picture
from numpy.testing import assert_array_equal
""",
    "docs/guides/detection.md#train-on-coco": """
import torch
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator

torch.manual_seed(0)
backbone = torch.nn.Conv2d(3, 4, 8, stride=8)
backbone.out_channels = 4
model = MaskRCNN(
    backbone, num_classes=2, min_size=48, max_size=64, box_score_thresh=0,
    rpn_anchor_generator=AnchorGenerator(((32,),), ((1.0,),)),
    box_batch_size_per_image=4, box_detections_per_img=2)
optimizer, device = torch.optim.SGD(model.parameters(), 1e-4), "cpu"
""",
    "docs/guides/frameworks.md#pytorch-lightning": """
import lightning, torch

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
    def training_step(self, batch):
        self.trainer.should_stop = True
        return (self.weight - batch["image"]).square().mean()
    def validation_step(self, batch):
        assert batch["image"].shape == (3, 3, 224, 224)  # Each rank has half of the samples.
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)

model, checkpoint = Model(), None
""",
    "docs/guides/frameworks.md#trainer": """
import transformers

config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1], num_labels=3)
model, checkpoint = transformers.ResNetForImageClassification(config), None
""",
    "docs/guides/frameworks.md#fabric": """
import lightning

fabric = lightning.Fabric(accelerator="cpu")
""",
    "docs/guides/frameworks.md#accelerate": """
import accelerate, torch

accelerator = accelerate.Accelerator()
model = torch.nn.Linear(1, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
scheduler = torch.optim.lr_scheduler.LinearLR(optimizer)
checkpoint, correct = None, torch.ones(len(source))
""",
    "docs/guides/frameworks.md#jax": """
import jax

source = fl.Subset(source, [0] * 256)  # One full batch, since the example drops a partial one.
state, jitted_step = 0.0, jax.jit(lambda state, batch: state + batch["image"].mean())
""",
    "docs/guides/frameworks.md#keras-3": """
import keras

source = fl.ImageFolder("imagenet/train")
model = keras.Sequential([keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(3, "softmax")])
model.compile("sgd", "sparse_categorical_crossentropy")
""",
    "docs/guides/bad-files.md#skip-the-batch-instead": """
import atexit, os

open("imagenet/train/class0/empty.jpg", "w").close()
atexit.register(os.remove, "imagenet/train/class0/empty.jpg")  # Or `feedline check` would fail.
loader = loader.replace(source=fl.ImageFolder("imagenet/train"), batch_size=2, shuffle=False)
""",
    "docs/guides/loading-data.md#your-own-dataset": """
frame = {"path": ["imagenet/train/class0/000.jpg"], "label": [0]}
""",
    "docs/guides/loading-data.md#hugging-face": """
import datasets

dataset = datasets.Dataset.from_dict({"image": ["imagenet/train/class0/000.jpg"], "label": [0]})
dataset = dataset.cast_column("image", datasets.Image())
""",
    "docs/guides/multi-gpu.md#train-on-several-gpus": """
import os

os.environ.update(RANK="0", WORLD_SIZE="1", MASTER_PORT="0")
""",
    "docs/guides/recipes.md#images-with-captions": """
import tokenizers, transformers

words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "photo": 1}, unk_token="?"))
tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="?")
tokenizer.save_pretrained("openai/clip-vit-base-patch32")  # A folder of that name comes first.
""",
    "docs/guides/resuming.md#stop-in-the-middle-of-an-epoch": "time_is_up = lambda: True",
}
