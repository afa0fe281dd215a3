"""Attention pooling with one attention map for each label."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from farzoo.parts import Context, Part, Shapes, join_maps
from farzoo_baselines.options import LabelAttentionOptions


class LabelAttention(Part):
    """Scores each label where it chooses to look, so that a small defect is not averaged away.

    The output is each label's evidence at each of the last map's P positions. Its mean over them is the
    label's logit: the attention-pooled scores, plus a linear layer on the mean feature.
    """

    def __init__(self, options: LabelAttentionOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        depth, labels = sum(shape[0] for shape in shapes), len(context.labels)
        self.size = shapes[-1][1:]
        self.output = ((labels, self.size[0] * self.size[1]),)
        # The norms have no weights, so that no gradient need go back through a frozen backbone's tokens.
        self.standardise = nn.BatchNorm1d(depth, affine=False)
        self.hidden = nn.Linear(depth, options.width)
        # Neither a softmax over positions nor the classifier's own bias leaves a bias anything to do.
        self.weigh = nn.Linear(options.width, labels, bias=False)
        self.score = nn.Linear(options.width, labels, bias=False)
        self.linear = nn.Linear(depth, labels, bias=False)
        nn.init.zeros_(self.linear.weight)

    def forward(self, maps: list[Tensor]) -> Tensor:
        members = join_maps(maps).flatten(2).transpose(1, 2).split([shape[0] for shape in self.shapes], dim=2)
        tokens = [functional.layer_norm(one, one.shape[2:]) for one in members]
        x = torch.cat(tokens, dim=2) if len(tokens) > 1 else tokens[0]  # N x P x D
        # What all positions share, such as the background, would drown a faint defect.
        x = self.standardise(x.flatten(0, 1)).view_as(x)
        if self.training:
            x = x * functional.dropout(torch.ones_like(x[:, :1]), self.options.dropout)
        hidden = functional.gelu(self.hidden(x))  # N x P x width
        attention = self.weigh(hidden).float().softmax(dim=1) * x.shape[1]  # N x P x C, with mean 1
        return (attention * self.score(hidden) + self.linear(x)).transpose(1, 2)  # N x C x P

    def maps(self, features: list[Tensor]) -> Tensor:
        return self(features).unflatten(2, self.size)
