"""Attention pooling with one attention map for each label."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from farzoo.parts import Context, Part, Shapes, join_maps
from farzoo_standard import LabelAttentionOptions


class Attention(nn.Module):
    """Gives each label's evidence at each of the last feature map's P positions, N x C x P.

    Its mean over them is the label's logit: the attention-pooled evidence, plus a linear layer on the mean.
    """

    def __init__(self, options: LabelAttentionOptions, shapes: Shapes, labels: int) -> None:
        super().__init__()
        self.widths, self.dropout = [shape[0] for shape in shapes], options.dropout
        # The norms have no weights, so that no gradient need go back through a frozen backbone's tokens.
        self.standardise = nn.BatchNorm1d(sum(self.widths), affine=False)
        self.hidden = nn.Linear(sum(self.widths), options.width)
        # Neither a softmax over positions nor the classifier's own bias leaves a bias anything to do.
        self.weigh = nn.Linear(options.width, labels, bias=False)
        self.score = nn.Linear(options.width, labels, bias=False)
        self.linear = nn.Linear(sum(self.widths), labels, bias=False)
        nn.init.zeros_(self.linear.weight)

    def forward(self, maps: list[Tensor]) -> Tensor:
        members = join_maps(maps).flatten(2).transpose(1, 2).split(self.widths, dim=2)
        tokens = [functional.layer_norm(one, one.shape[2:]) for one in members]
        x = torch.cat(tokens, dim=2) if len(tokens) > 1 else tokens[0]  # N x P x D
        # What all positions share, such as the background, would drown a faint defect.
        x = self.standardise(x.flatten(0, 1)).view_as(x)
        if self.training:
            x = x * functional.dropout(torch.ones_like(x[:, :1]), self.dropout)
        hidden = functional.gelu(self.hidden(x))  # N x P x width
        attention = self.weigh(hidden).float().softmax(dim=1) * x.shape[1]  # N x P x C, with mean 1
        return (attention * self.score(hidden) + self.linear(x)).transpose(1, 2)


class LabelAttention(Part):
    """Pools each label's evidence by its own attention, so that a small defect is not averaged away."""

    def __init__(self, options: LabelAttentionOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        labels, self.size = len(context.labels), shapes[-1][1:]
        self.output = ((labels, len(shapes) if options.apart else self.size[0] * self.size[1]),)
        groups = [(shape,) for shape in shapes] if options.apart else [shapes]
        self.attentions = nn.ModuleList(Attention(options, group, labels) for group in groups)

    def forward(self, maps: list[Tensor]) -> Tensor:
        if not self.options.apart:
            return self.attentions[0](maps)
        return torch.stack(
            [attend([one]).mean(2) for attend, one in zip(self.attentions, maps, strict=True)], 2
        )

    def maps(self, features: list[Tensor]) -> Tensor:
        if not self.options.apart:
            return self(features).unflatten(2, self.size)
        pairs = zip(self.attentions, features, strict=True)
        own = [attend([one]).unflatten(2, one.shape[2:]) for attend, one in pairs]
        return join_maps(own).unflatten(1, (len(own), -1)).mean(1)
