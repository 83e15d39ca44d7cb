"""torchvision's classification recipe, with RandAugment, RandomErasing, MixUp and CutMix.

python examples/randaugment.py FOLDER
"""

import sys

import feedline as fl


def recipe(classes: int) -> list[fl.Operator]:
    mixing = {"num_classes": classes, "label_smoothing": 0.1}
    return [
        fl.DecodeImage(),
        fl.RandomResizedCrop(224),
        fl.RandomHorizontalFlip(),
        fl.RandAugment(interpolation="bilinear"),
        fl.ToTensor(),
        fl.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
        fl.RandomErasing(0.1),
        fl.RandomChoice([fl.MixUp(alpha=0.2, **mixing), fl.CutMix(alpha=1.0, **mixing)]),
    ]


def main(folder: str) -> None:
    import torch
    import torchvision

    source = fl.ImageFolder(folder)
    classes = len(source.classes)
    loader = fl.Loader(source, recipe(classes), batch_size=16, shuffle=True, framework="torch")
    model = torchvision.models.resnet18(num_classes=classes)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for batch in loader:
        # The labels are class probabilities, which cross_entropy accepts directly.
        loss = torch.nn.functional.cross_entropy(model(batch["image"]), batch["label"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"loss {loss.item():.3f}")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
