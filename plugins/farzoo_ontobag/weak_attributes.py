"""Weak attributes (section 5.2): an image is described by its best window for each learnt pattern."""

import torch
from torch import Tensor
from torch.nn import functional

from farzoo.parts import Context, Part, Rows, Shapes, progress
from farzoo_ontobag import WeakAttributesOptions
from farzoo_ontobag.dictionary import learn_attributes
from farzoo_ontobag.grouping import Group, contrasts

CHUNK = 32
BASIS_WINDOWS = 4096
"""About how many windows give the mean and the principal components."""
NEGATIVE_WINDOWS = 1000


class WeakAttributes(Part):
    """A window is a region's average of every feature map, so the backbone runs only once for each image.

    The responses are centred and scaled to unit length, to weigh as much as one pooled feature map.
    """

    centre: Tensor
    basis: Tensor
    attributes: Tensor
    typical: Tensor

    def __init__(self, options: WeakAttributesOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.widths = [shape[0] for shape in shapes]
        self.contrasts = contrasts(context.taxonomy, context.labels)
        depth, responses = sum(self.widths), max(1, len(self.contrasts)) * options.attributes
        self.output = ((responses + depth * options.pooled,),)
        self.register_buffer("centre", torch.zeros(depth))
        self.register_buffer("basis", torch.zeros(depth, 1))
        self.register_buffer("attributes", torch.zeros(responses, 2))
        self.register_buffer("typical", torch.zeros(responses))

    def fit(self, features: Rows, targets: Tensor, groups: Tensor) -> None:
        options, device = self.options, self.centre.device
        rows = torch.cat([_some(column.nonzero()[:, 0], options.images) for column in (targets == 1).T])
        chunks = _some(rows, BASIS_WINDOWS // options.grid**2).split(CHUNK)
        sample = torch.cat([_windows(features[chunk], options.grid) for chunk in chunks]).flatten(0, 1)
        self.centre = sample.mean(0)
        sample = self._normalise(sample).cpu()
        self.basis = torch.svd_lowrank(sample, q=min(options.width, *sample.shape))[2].contiguous().to(device)

        windows = torch.cat([self._project(features[chunk]).cpu() for chunk in rows.split(CHUNK)])
        classes = targets[rows].argmax(1)

        def images_of(group: Group) -> Tensor:
            return windows[torch.isin(classes, torch.tensor(sorted(group)))]

        attributes = torch.zeros(len(self.typical), windows.shape[2] + 1)
        with progress("Learning weak attributes", len(self.contrasts)) as advance:
            for (child, rest), block in zip(
                self.contrasts, attributes.split(options.attributes), strict=False
            ):
                bags = _some(images_of(child), options.images)
                negatives = _some(images_of(rest).flatten(0, 1), NEGATIVE_WINDOWS)
                if len(bags) and len(negatives):
                    block.copy_(
                        learn_attributes(bags, negatives, options.attributes, options.rounds, options.c)
                    )
                advance(1)
        totals = [_respond(chunk, attributes).sum(0) for chunk in windows.split(CHUNK)]
        self.attributes = attributes.to(device)
        self.typical = (torch.stack(totals).sum(0) / len(rows)).to(device)

    def forward(self, maps: list[Tensor]) -> Tensor:
        with torch.autocast("cpu" if self.centre.is_meta else self.centre.device.type, enabled=False):
            responses = functional.normalize(
                _respond(self._project(maps), self.attributes) - self.typical, dim=1
            )
            if not self.options.pooled:
                return responses
            return torch.cat([responses, self._normalise(_windows(maps, 1)[:, 0])], dim=1)

    def _project(self, maps: list[Tensor]) -> Tensor:
        return self._normalise(_windows(maps, self.options.grid)) @ self.basis  # N x windows x width

    def _normalise(self, vectors: Tensor) -> Tensor:
        members = (vectors - self.centre).split(self.widths, dim=-1)
        return torch.cat([functional.normalize(member, dim=-1) for member in members], dim=-1)


def _respond(windows: Tensor, attributes: Tensor) -> Tensor:
    """Each attribute's highest response over an image's windows."""
    return functional.linear(windows, attributes[:, :-1], attributes[:, -1]).amax(1)


def _windows(maps: list[Tensor], grid: int) -> Tensor:
    """The averages over the same regions of the image in feature maps of any size: N x grid^2 x D."""
    averages = []
    for one in maps:
        down, across = (_spans(cells, grid, one.device) for cells in one.shape[2:])
        regions = (down[:, None, :, None] * across[None, :, None, :]).reshape(grid**2, -1)
        averages.append(regions @ one.float().flatten(2).transpose(1, 2))
    return torch.cat(averages, dim=2)


def _spans(cells: int, grid: int, device: torch.device) -> Tensor:
    """The share of each window that lies in each cell of one axis, grid x cells."""
    stride = cells / (grid + 1)
    starts = torch.arange(grid, device=device)[:, None] * stride
    edges = torch.arange(cells + 1, device=device)
    passed = ((edges - starts) / (2 * stride)).clamp(0, 1)
    return passed[:, 1:] - passed[:, :-1]


def _some(rows: Tensor, most: int) -> Tensor:
    return rows[torch.randperm(len(rows))[:most]]
