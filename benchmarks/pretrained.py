"""Frozen networks as peers. Importing this downloads ResNet-50 and DINOv2-S from the Hugging Face hub."""

import numpy as np
import torch
from torch.nn import functional
from transformers import AutoModel

from texlib.learning.whitening import discriminant_axes, scatter, unit

torch.set_grad_enabled(False)
RESNET, DINO = (
    AutoModel.from_pretrained(name).eval() for name in ("microsoft/resnet-50", "facebook/dinov2-small")
)
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]  # ImageNet's
CORESET, PATCHCORE_SIDE = 3000, 256


def tensor(image):
    """From 8-bit grey or RGB."""
    return (torch.tensor(np.atleast_3d(image).transpose(2, 0, 1) / np.float32(255))[None] - MEAN) / DEVIATION


def resnet(image):
    """For the whole image and then its quadrants: the root of each stage's mean, at unit length, joined."""
    stages = RESNET(tensor(image), output_hidden_states=True).hidden_states[1:]
    pooled = [
        torch.cat([functional.adaptive_avg_pool2d(s, n)[0].flatten(1) for n in (1, 2)], 1) for s in stages
    ]
    return unit(torch.cat([functional.normalize(each.sqrt(), dim=0) for each in pooled]).T.numpy())


def dino(image):
    """The class token and the mean token, with the image at about its own size."""
    size = [round(side / 14) * 14 for side in image.shape[:2]]
    tokens = DINO(functional.interpolate(tensor(image), size, mode="bicubic")).last_hidden_state[0]
    return unit(torch.cat([tokens[0], tokens[1:].mean(dim=0)]).numpy())


def whitened(vectors):
    """The embedding's own trick, given to the network: discount what differs between quadrants."""
    centred, noise = (
        vectors[:, 0] - vectors[:, 0].mean(axis=0),
        vectors[:, 1:] - vectors[:, 1:].mean(1, keepdims=True),
    )
    basis = np.linalg.svd(centred, full_matrices=False)[2][:768].T
    within = scatter(noise.reshape(-1, len(basis)) @ basis)
    within += 0.2 * np.trace(within) / len(within) * np.eye(len(within))
    return unit(centred @ basis @ discriminant_axes(centred @ basis, within, 96))


def patches(image):
    """PatchCore's (Roth and others, 2022): stages two and three, averaged over 3×3, as 1,024 numbers."""
    square = functional.interpolate(tensor(image), PATCHCORE_SIDE, mode="bilinear", antialias=True)
    second = RESNET.encoder.stages[1](RESNET.encoder.stages[0](RESNET.embedder(square)))
    stages = [functional.avg_pool2d(stage, 3, 1, 1) for stage in (second, RESNET.encoder.stages[2](second))]
    joined = torch.cat(
        [functional.interpolate(stage, second.shape[2:], mode="bilinear") for stage in stages], 1
    )
    return functional.adaptive_avg_pool1d(joined[0].flatten(1).T, 1024)


def coreset(points):
    """Take the farthest point again and again, judged in a random projection."""
    small = points @ torch.randn(points.shape[1], 128, generator=torch.Generator().manual_seed(0))
    lengths, chosen, gaps = small.square().sum(dim=1), [0], torch.full((len(points),), torch.inf)
    for _ in range(CORESET - 1):
        gaps = torch.minimum(gaps, lengths - 2 * small.mv(small[chosen[-1]]) + lengths[chosen[-1]])
        chosen.append(int(gaps.argmax()))
    return points[chosen]


def patchcore(good):
    """A function that gives the distance of an image's oddest patch from those of the good images."""
    bank = coreset(torch.cat([*map(patches, good)]))
    return lambda image: float(torch.cdist(patches(image), bank).amin(dim=1).max())
