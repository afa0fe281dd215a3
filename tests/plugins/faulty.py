"""Parts with one deliberate fault each, and the sound parts that they spoil."""

import torch
from torch import nn
from torch.nn import functional

from farzoo.parts import Backbone, Classifier, Part, Views


class Relation(Part):
    def __init__(self, options, shapes, context):
        super().__init__(options, shapes, context)
        self.layer = nn.Linear(shapes[0][1], shapes[0][1])
        self.gate = nn.Parameter(torch.zeros(()))  # hides any fault from a check that leaves it at zero
        self.output = shapes

    def change(self, features):
        return self.layer(features)

    def forward(self, features):
        return features + self.gate * self.change(features)


class NoOutput(Relation):
    def __init__(self, *given):
        super().__init__(*given)
        self.output = self.output[0]


class Swapped(Relation):
    def forward(self, features):
        return super().forward(features).mT


class Double(Relation):
    def forward(self, features):
        return super().forward(features).double()


class NotFinite(Relation):
    def change(self, features):
        return self.layer(features).log()


class Squeezed(Relation):
    def forward(self, features):
        return super().forward(features).squeeze()


class MixesImages(Relation):
    def change(self, features):
        return self.layer(features - features.mean(0))


class AlwaysDrops(Relation):
    def change(self, features):
        return functional.dropout(self.layer(features))


class UnusedLayer(Relation):
    def change(self, features):
        return features


class Rounds(Relation):
    def change(self, features):
        return self.layer(features).round()


class Detaches(Relation):
    def forward(self, features):
        return super().forward(features.detach())


class PlainTensor(Relation):
    def __init__(self, *given):
        super().__init__(*given)
        self.offset = torch.randn(())

    def change(self, features):
        return self.layer(features) + self.offset


class StaysOnCpu(Relation):
    def change(self, features):
        return self.layer(features) + torch.ones(features.shape[2])


class Prints(Relation):
    def change(self, features):
        print(features.shape)
        return self.layer(features)


class DividesByCounts(Relation):
    def __init__(self, options, shapes, context):
        super().__init__(options, shapes, context)
        self.rarity = [1 / count for count in context.counts]


class OneTask(Relation):
    def change(self, features):
        return self.layer(features) * {"multi-label": 1}[self.context.task]


class FlatWeights(Relation):
    def label_weights(self, features):
        return features.mean(2)


class OneMap(Part):
    def __init__(self, options, shapes, context):
        super().__init__(options, shapes, context)
        ((depth, _, _),) = shapes
        self.output = ((depth,),)


class Means(Classifier):
    def __init__(self, options, shapes, context):
        super().__init__(options, shapes, context)
        self.register_buffer("means", torch.zeros(0))

    def fit(self, features, targets, groups):
        self.means = (targets == 1).float().T @ features[torch.arange(len(features))]

    def forward(self, features):
        return features @ self.means.T


class ForgetsFit(Means):
    def __init__(self, *given):
        super().__init__(*given)
        del self.means


class LateBuffer(Means):
    def fit(self, *given):
        super().fit(*given)
        self.register_buffer("scale", torch.ones(1))


class Cnn(Backbone):
    def __init__(self, options, shapes, context):
        super().__init__(options, shapes, context)
        self.layers = nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.Conv2d(4, 4, 1))
        self.output = ((4, shapes[0][1] // 8, shapes[0][2] // 8),)

    def forward(self, images):
        return [self.layers(images / 255)]


class BareMap(Cnn):
    def forward(self, images):
        return super().forward(images)[0]


class OnlyBlocks(Cnn):
    def blocks(self):
        return list(self.layers)


class BadCut(OnlyBlocks):
    def front(self, images, remaining):
        return [self.layers[:-remaining](images.float())]

    def rest(self, features, remaining):
        return [self.layers[-remaining:](features[0])]


class Flips(Views):
    def forward(self, images, draws, rows):
        return torch.where(draws[:, 0, None, None, None] < 0.5, images.flip(3), images)


class OwnDice(Flips):
    def forward(self, images, draws, rows):
        return images.roll(int(torch.randint(100, ())), 3)


class PastTheEnd(Flips):
    def epoch(self, targets):
        return torch.arange(len(targets) + 1)
