"""Label-wise feature aggregation (LFA), then activation and deactivation (ADA). Equations 8 to 12."""

from torch import Tensor, nn

from farzoo.parts import Context, Part, Shapes, join_maps
from farzoo_farnet import HeadOptions


def _convolution(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


class FarNetHead(Part):
    def __init__(self, options: HeadOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        labels, width = len(context.labels), options.width
        _, rows, columns = shapes[-1]
        self.output = ((labels, rows * columns),)
        self.segment = nn.Sequential(
            _convolution(sum(shape[0] for shape in shapes), width, 1),
            _convolution(width, width, 3),
            _convolution(width, labels, 1),
        )
        self.excite = (
            nn.Sequential(nn.Linear(labels, labels), nn.Sigmoid(), nn.Linear(labels, labels), nn.Sigmoid())
            if options.ada
            else None
        )

    def forward(self, features: list[Tensor]) -> Tensor:
        evidence = self.segment(join_maps(features)).flatten(2).float()  # (8) S: N x C x P
        attention = evidence.softmax(dim=2)  # (9) A: N x C x P
        # A alone has the mean 1/P for every image, so nothing could be learnt from it.
        # Weighting S by it gives a feature map whose mean is the attention-pooled S.
        attended = evidence * attention * evidence.shape[2]  # N x C x P
        if self.excite is None:
            return attended
        gate = self.excite(attended.mean(dim=2))  # (10), (11) s: N x C
        return attended * gate[:, :, None]  # (12) N x C x P

    def maps(self, features: list[Tensor]) -> Tensor:
        return self.segment(join_maps(features)).float()  # S: N x C x H x W
