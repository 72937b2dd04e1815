"""The street model in PyTorch, its training, and its export for `pipeline.streets.model`."""

import copy
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from pipeline.streets.rasters import CHANNELS, TONE

# Channels at 2, 4, 8 and 16 m, and the residual layers at each on the way down and up.
WIDTHS, DOWN, UP = (16, 32, 64, 64), (1, 2, 2, 3), (1, 2, 1)
STEM = 32
N_OUTPUTS = 6
CROP, BATCH = 128, 12
GENERATED_SHARE = 0.33
INVERTED_SHARE = 0.14


class Layer(nn.Sequential):
    def __init__(self, inputs, outputs, size):
        super().__init__(
            nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs)
        )

    def folded(self):
        """The kernel as (rows, columns, inputs, outputs) and the bias, with the norm in them."""
        conv, norm = self
        scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
        return conv.weight.permute(2, 3, 1, 0) * scale, norm.bias - norm.running_mean * scale


class Halving(Layer):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs, 1)
        self[0] = nn.Conv2d(inputs, outputs, 2, stride=2, bias=False)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        layers = {"stem": Halving(len(CHANNELS), STEM), "enter0": Layer(STEM, WIDTHS[0], 3)}
        for level, width in enumerate(WIDTHS):
            if level:
                layers[f"enter{level}"] = Halving(WIDTHS[level - 1], width)
                layers[f"leave{level}"] = Layer(width, WIDTHS[level - 1], 1)
            for way, counts in (("down", DOWN), ("up", (*UP, 0))):
                layers |= {
                    f"{way}{level}_{i}": Layer(width, width, 3) for i in range(counts[level])
                }
        self.layers = nn.ModuleDict(layers)
        self.head = nn.Conv2d(WIDTHS[0], N_OUTPUTS, 1)
        self.head.bias.data = torch.tensor([-3.0, -3.0, -5.0, 1.8, 0.0, 0.0])

    def forward(self, x):
        def residual(x, name, count):
            for i in range(count):
                x = functional.relu(x + self.layers[f"{name}_{i}"](x))
            return x

        x, skips = functional.relu(self.layers["stem"](x)), []
        for level, count in enumerate(DOWN):
            x = residual(functional.relu(self.layers[f"enter{level}"](x)), f"down{level}", count)
            skips.append(x)
        for level in reversed(range(len(UP))):
            x = functional.interpolate(self.layers[f"leave{level + 1}"](x), scale_factor=2)
            x = residual(functional.relu(x + skips[level]), f"up{level}", UP[level])
        return self.head(x)

    def export(self, path: Path):
        parts = {name: layer.folded() for name, layer in self.layers.items()}
        parts["head"] = self.head.weight.permute(2, 3, 1, 0), self.head.bias
        arrays = {}
        for name, (kernel, bias) in parts.items():
            arrays[name], arrays[f"{name}_bias"] = kernel.detach().half(), bias.detach()
        np.savez(path, **{name: np.ascontiguousarray(a.numpy()) for name, a in arrays.items()})


def draw_batch(rng, real, generated):
    """Random crops, each mirrored, turned and inverted by chance."""
    inputs, targets = [], []
    while len(inputs) < BATCH:
        pool = generated if not real or rng.random() < GENERATED_SHARE else real
        channels, target = pool[rng.integers(len(pool))]
        row, column = rng.integers(0, target.shape[1] - CROP // 2 + 1, 2)
        target = target[:, row:, column:][:, : CROP // 2, : CROP // 2].astype(np.float32)
        if target[-1].mean() < 0.15 * rng.random() ** 2 + 0.005:
            continue
        channels = channels[:, 2 * row :, 2 * column :][:, :CROP, :CROP]
        for axis in (1, 2):
            if rng.random() < 0.5:
                channels, target = np.flip(channels, axis), np.flip(target, axis)
                target[5] *= -1
        if rng.random() < 0.5:
            channels, target = channels.swapaxes(1, 2), target.swapaxes(1, 2)
            target[4] *= -1
        inputs.append(channels.transpose(1, 2, 0))
        targets.append(target)
    gains = np.exp(rng.normal(0, 0.12, (BATCH, 1, 1, len(CHANNELS)))) / 127
    gains[rng.random(BATCH) < INVERTED_SHARE, ..., TONE] *= -1
    x = torch.from_numpy(np.stack(inputs)).float() * torch.from_numpy(gains).float()
    return x.permute(0, 3, 1, 2), torch.from_numpy(np.stack(targets))


def loss_of(outputs, targets):
    """Cross-entropy and Dice on the streets. The other outputs teach it what a street is like."""
    street, way, junction, width, cos, sin, weight, labelled = targets.unbind(1)

    def heat(logits, truth, weight):
        entropy = functional.binary_cross_entropy_with_logits(logits, truth, weight)
        chance = torch.sigmoid(logits)
        dice = 2 * (weight * chance * truth).sum() / ((weight * (chance**2 + truth**2)).sum() + 1)
        return 3 * entropy + 1 - dice

    on = street * labelled / ((street * labelled).sum() + 1)
    return (
        heat(outputs[:, 0], street, weight)
        + 0.3 * heat(outputs[:, 1], way, labelled)
        + 0.25 * heat(outputs[:, 2], junction, weight)
        + 0.4 * (on * (outputs[:, 3] - width).abs()).sum()
        + 0.25 * (on * ((outputs[:, 4] - cos) ** 2 + (outputs[:, 5] - sin) ** 2)).sum()
    )


def train(real, generated, steps: int, start: UNet | None = None, seed: int = 0) -> UNet:
    """`real` and `generated` are lists of examples."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    model = (copy.deepcopy(start) if start else UNet()).to(memory_format=torch.channels_last)
    kernels = [p for p in model.parameters() if p.ndim > 1]
    others = [p for p in model.parameters() if p.ndim == 1]
    groups = [{"params": kernels, "weight_decay": 0.08}, {"params": others, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 5e-3, total_steps=steps, pct_start=0.05, anneal_strategy="linear"
    )
    model.train()
    total = 0.0
    for step in range(1, steps + 1):
        inputs, targets = draw_batch(rng, real, generated)
        with torch.autocast("cpu", torch.bfloat16):
            outputs = model(inputs)
        loss = loss_of(outputs.float().contiguous(), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        total += loss.item()
        if step % 500 == 0:
            print(f"step {step} of {steps}: loss {total / 500:.3f}", flush=True)
            total = 0.0
    return model.eval()
