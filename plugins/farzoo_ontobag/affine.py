"""The paper's augmentation (Table 2)."""

import math

import torch
from torch import Tensor

from farzoo.parts import Views, warp


class Affine(Views):
    """As in Keras, whose settings the table lists, each axis is zoomed by its own draw."""

    def forward(self, images: Tensor, draws: Tensor, rows: Tensor) -> Tensor:
        options, signed = self.options, 2 * draws - 1
        angle = math.radians(options.rotation) * signed[:, 0]
        # Positions span -1 to 1 on both axes, so without the aspect ratio a turn would also shear.
        aspect = images.shape[2] / images.shape[3]
        turn = torch.stack([angle.cos(), -angle.sin() * aspect, angle.sin() / aspect, angle.cos()], dim=1)
        zoom = 1 + options.zoom * signed[:, 1:3]  # N x (x, y)
        if options.flip:
            zoom[:, 0] *= torch.where(signed[:, 3] < 0, -1, 1)
        shift = 2 * options.shift * signed[:, 4:6]
        affine = torch.cat([turn.view(-1, 2, 2) * zoom[:, None], shift[..., None]], dim=2)  # N x 2 x 3
        return warp(images, affine).round().to(torch.uint8)
