"""Trains the digit classifier in this folder, and writes its feeds.

Needs torch, onnx, safetensors and scikit-learn, and takes a few seconds.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).parent
EPOCHS, BATCH = 12, 64
FEEDS, DIGITS_A_FEED = 8, 32


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(1, 32)
        self.residual = nn.Sequential(convolution(32, 32), nn.ReLU(), convolution(32, 32))
        self.down = convolution(32, 64, stride=2)
        self.last = convolution(64, 64)
        self.fc = nn.Linear(64, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x = self.stem(image).relu()
        x = (x + self.residual(x)).relu()
        x = self.last(self.down(x).relu()).relu()
        return self.fc(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


def train(images: torch.Tensor, labels: torch.Tensor) -> Classifier:
    model = Classifier()
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
        schedule.step()
    return model.eval()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.images))
    images = torch.from_numpy(digits.images[order, None] / 16).float()
    labels = torch.from_numpy(digits.target[order])

    held = FEEDS * DIGITS_A_FEED
    model = train(images[held:], labels[held:])
    right = (model(images[:held]).argmax(1) == labels[:held]).sum()
    print(f"{right} of the {held} check digits are labelled rightly")

    torch.onnx.export(
        model,
        (images[:1],),
        HERE / "model.onnx",
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    for name, chosen in (("check", images[:held]), ("calibration", images[held : 2 * held])):
        (HERE / name).mkdir(exist_ok=True)
        for index, batch in enumerate(chosen.split(DIGITS_A_FEED)):
            save_file({"image": batch.numpy()}, HERE / name / f"{index}.safetensors")


if __name__ == "__main__":
    main()
