"""The street model in PyTorch, its training, and its export for `pipeline.streets.model`."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from pipeline.streets.rasters import CHANNELS, TONE

# Channels at 2, 4, 8 and 16 m, and the residual layers at each on the way down and up.
WIDTHS, DOWN, UP = (16, 32, 64, 96), (1, 2, 2, 3), (1, 2, 1)
STEM = 32
N_OUTPUTS = 6
CROP, BATCH = 128, 12
RATE, DECAY = 0.015, 0.03
GENERATED_SHARE = 0.33
INVERTED_SHARE = 0.14


class Layer(nn.Module):
    """A convolution and its norm. A kernel of side 2 halves the raster."""

    def __init__(self, inputs, outputs, size):
        super().__init__()
        self.shape, self.norm = (outputs, size, size, inputs), nn.BatchNorm2d(outputs)
        self.matrix = nn.Parameter(nn.init.orthogonal_(torch.empty(outputs, size**2 * inputs)))

    def forward(self, x):
        kernel, size = self.matrix.view(self.shape).permute(0, 3, 1, 2), self.shape[1]
        return self.norm(functional.conv2d(x, kernel, None, 2 - size % 2, (size - 1) // 2))

    def folded(self):
        """The kernel as (rows, columns, inputs, outputs) and the bias, with the norm in them."""
        scale = self.norm.weight / torch.sqrt(self.norm.running_var + self.norm.eps)
        kernel = self.matrix.view(self.shape).permute(1, 2, 3, 0)
        return kernel * scale, self.norm.bias - self.norm.running_mean * scale


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        layers = {"stem": Layer(len(CHANNELS), STEM, 2), "enter0": Layer(STEM, WIDTHS[0], 1)}
        for level, width in enumerate(WIDTHS):
            if level:
                layers[f"enter{level}"] = Layer(WIDTHS[level - 1], width, 2)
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
        pool = generated if rng.random() < GENERATED_SHARE else real
        channels, target = pool[rng.integers(len(pool))]
        row, column = rng.integers(0, target.shape[1] - CROP // 2 + 1, 2)
        target = torch.from_numpy(target[:, row:, column:][:, : CROP // 2, : CROP // 2]).float()
        if target[-1].mean() < 0.15 * rng.random() ** 2 + 0.005:
            continue
        channels = torch.from_numpy(channels[2 * row :, 2 * column :][:CROP, :CROP])
        for axis in (0, 1):
            if rng.random() < 0.5:
                channels, target = channels.flip(axis), target.flip(axis + 1)
                target[5] *= -1
        if rng.random() < 0.5:
            channels, target = channels.swapaxes(0, 1), target.swapaxes(1, 2)
            target[4] *= -1
        inputs.append(channels)
        targets.append(target)
    gains = np.exp(rng.normal(0, 0.12, (BATCH, 1, 1, len(CHANNELS)))) / 127
    gains[rng.random(BATCH) < INVERTED_SHARE, ..., TONE] *= -1
    batch = torch.stack(inputs) * torch.from_numpy(gains).float()
    return batch.permute(0, 3, 1, 2), torch.stack(targets)


def loss_of(outputs, targets):
    """Cross-entropy and Dice on the streets. The other outputs teach it what a street is like."""
    street, way, junction, width, cos, sin, weight, labelled = targets.unbind(1)

    def heat(logits, truth, weight):
        entropy = functional.binary_cross_entropy_with_logits(logits, truth, weight)
        chance = torch.sigmoid(logits)
        dice = 2 * (weight * chance * truth).sum() / ((weight * (chance**2 + truth**2)).sum() + 1)
        return 3 * entropy + 1 - dice

    on = street * labelled / ((street * labelled).sum() + 1)
    # A gap at a junction breaks many routes, so it costs more than one along a street.
    return (
        heat(outputs[:, 0], street, weight * (1 + 2 * junction))
        + 0.3 * heat(outputs[:, 1], way, labelled)
        + 0.25 * heat(outputs[:, 2], junction, weight)
        + 0.4 * (on * (outputs[:, 3] - width).abs()).sum()
        + 0.25 * (on * ((outputs[:, 4] - cos) ** 2 + (outputs[:, 5] - sin) ** 2)).sum()
    )


class Muon(torch.optim.Optimizer):
    """Momentum whose singular values are all made about 1. It learns faster than AdamW here.

    PyTorch's own works in bfloat16, which many processors only emulate.
    """

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for matrix in group["params"]:
            mean = self.state[matrix].setdefault("mean", torch.zeros_like(matrix))
            step = matrix.grad.lerp(mean.lerp_(matrix.grad, 0.1), 0.9)
            step /= step.norm() + 1e-7
            # Newton-Schulz iterations, with the coefficients of Jordan et al. (2024).
            for _ in range(4):
                gram = step @ step.T
                step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
            matrix.mul_(1 - group["lr"] * DECAY).sub_(step, alpha=group["lr"])


def train(real, generated, steps: int, seed: int = 0) -> UNet:
    """`real` and `generated` are lists of examples."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    model = UNet().train()
    matrices = [p for p in model.parameters() if p.ndim == 2]
    others = [p for p in model.parameters() if p.ndim != 2]
    optimizers = [
        Muon(matrices, {"lr": RATE}),
        torch.optim.AdamW(others, 5e-3, weight_decay=0, fused=True),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(o, lambda i: min((i + 1) / 100, 1 - i / steps))
        for o in optimizers
    ]

    total = 0.0
    for step in range(1, steps + 1):
        inputs, targets = draw_batch(rng, real, generated)
        loss = loss_of(model(inputs).contiguous(), targets)
        model.zero_grad()
        loss.backward()
        for part in (*optimizers, *schedules):
            part.step()
        total += loss.item()
        if step % 500 == 0:
            print(f"step {step} of {steps}: loss {total / 500:.3f}", flush=True)
            total = 0.0
    return model.eval()
