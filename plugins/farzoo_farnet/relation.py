"""Attention-based relation learning (ARL). Equations 13 to 15."""

import math

import torch
from torch import Tensor, nn

from farzoo.parts import Context, Part, Shapes
from farzoo_farnet import RelationOptions


class AttentionRelation(Part):
    def __init__(self, options: RelationOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.output = shapes
        ((_, width),) = shapes
        self.query = nn.Linear(width, options.key_width, bias=False)
        self.key = nn.Linear(width, options.key_width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        nn.init.zeros_(self.value.weight)  # so that its stage begins where the one before ended

    def label_weights(self, features: Tensor) -> Tensor:
        """How much each label (row) attends to each other label (column): N x C x C."""
        relevance = self.query(features) @ self.key(features).mT / math.sqrt(self.options.key_width)  # (15)
        itself = torch.eye(features.shape[1], dtype=torch.bool, device=features.device)
        # The second mask is for a lone label, whose softmax has only itself to choose.
        return relevance.masked_fill(itself, torch.finfo(relevance.dtype).min).softmax(dim=2) * ~itself

    def forward(self, features: Tensor) -> Tensor:
        related = self.label_weights(features) @ self.value(features)  # (14) N x C x D
        return features + related  # (13)
