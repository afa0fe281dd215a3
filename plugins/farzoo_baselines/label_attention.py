"""Attention pooling with one attention map for each label."""

import torch
from torch import Tensor, nn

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
        self.norms = nn.ModuleList(nn.LayerNorm(shape[0]) for shape in shapes)
        self.dropout = nn.Dropout(options.dropout)
        self.hidden = nn.Sequential(nn.Linear(depth, options.width), nn.GELU())
        # Neither a softmax over positions nor the classifier's own bias leaves a bias anything to do.
        self.weigh = nn.Linear(options.width, labels, bias=False)
        self.score = nn.Linear(options.width, labels, bias=False)
        self.linear = nn.Linear(depth, labels, bias=False)
        nn.init.zeros_(self.linear.weight)

    def forward(self, maps: list[Tensor]) -> Tensor:
        members = join_maps(maps).flatten(2).transpose(1, 2).split([shape[0] for shape in self.shapes], dim=2)
        tokens = [norm(one) for norm, one in zip(self.norms, members, strict=True)]
        x = self.dropout(torch.cat(tokens, dim=2))  # N x P x D
        hidden = self.hidden(x)  # N x P x width
        attention = self.weigh(hidden).float().softmax(dim=1) * x.shape[1]  # N x P x C, with mean 1
        return (attention * self.score(hidden) + self.linear(x)).transpose(1, 2)  # N x C x P

    def maps(self, features: list[Tensor]) -> Tensor:
        return self(features).unflatten(2, self.size)
