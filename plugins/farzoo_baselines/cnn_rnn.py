"""CNN-RNN (Wang et al., 2016): an image's labels, predicted as a sequence."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from farzoo.parts import IMPOSSIBLE, Classifier, Context, Shapes
from farzoo_baselines import CnnRnnOptions

State = tuple[Tensor, Tensor]


class CnnRnn(Classifier):
    """Is trained to emit the labels, the most frequent first, and then END.

    Ranking metrics and thresholds need a score for every label, not one best sequence. No label is
    repeated, so the probability that a sequence holds label c is the sum, over all prefixes, of
    P(prefix) P(c | prefix). The score is the logit of that sum over the prefixes that beam search keeps.
    It is exact if the search drops none and otherwise a little low, and the empty prefix gives every
    label some. In a single-label task the sequence is one label, so the first step's logits are the result.
    """

    def __init__(self, options: CnnRnnOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.end, self.start = len(context.labels), len(context.labels) + 1
        self.order = sorted(range(self.end), key=lambda label: -context.counts[label])
        self.embedding = nn.Embedding(self.end + 2, options.embedding)
        nn.init.normal_(self.embedding.weight, std=options.embedding**-0.5)
        self.lstm = nn.LSTMCell(options.embedding, options.hidden)
        self.from_lstm = nn.Linear(options.hidden, options.embedding, bias=False)
        self.from_image = nn.Sequential(
            nn.Dropout(options.dropout), nn.Linear(shapes[0][0], options.embedding)
        )

    def begin(self, features: Tensor) -> tuple[Tensor, Tensor, State]:
        """The image in the embedding space, the START token and the LSTM's first state."""
        zeros = features.new_zeros(features.shape[0], self.options.hidden)
        start = torch.full_like(zeros[:, 0], self.start, dtype=torch.long)
        return self.from_image(features), start, (zeros, zeros)

    def step(self, image: Tensor, previous: Tensor, state: State, barred: Tensor) -> tuple[Tensor, State]:
        """The log probabilities of the next token, N x (C + 1) with END last, and the new state."""
        state = self.lstm(self.embedding(previous), state)
        joint = functional.relu(self.from_lstm(state[0]) + image)  # N x embedding
        logits = joint @ self.embedding.weight[: self.start].T
        return logits.masked_fill(barred, IMPOSSIBLE).log_softmax(1), state

    def loss(
        self, features: Tensor, targets: Tensor, criterion: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        """Negative log-likelihood with teacher forcing. An unknown label is masked, so it costs nothing."""
        if self.context.task.exclusive:
            return super().loss(features, targets, criterion)
        positive = targets[:, self.order] == 1
        lengths = positive.sum(1)
        tokens = torch.tensor([*self.order, self.end], device=targets.device)
        places = torch.where(positive, torch.arange(self.end, device=targets.device), self.end)
        sequences = tokens[functional.pad(places, (0, 1), value=self.end).sort(1).values]  # N x (C + 1)

        image, previous, state = self.begin(features)
        barred = functional.pad(targets == -1, (0, 1))
        total = features.new_zeros(())
        for position, token in enumerate(sequences.T[: self.options.max_labels + 1]):
            following, state = self.step(image, previous, state, barred)
            total = total - (following.gather(1, token[:, None])[:, 0] * (position <= lengths)).mean()
            previous, barred = token, barred.scatter(1, token[:, None], True)
        return total

    def forward(self, features: Tensor) -> Tensor:
        image, previous, state = self.begin(features)
        tokens = torch.arange(self.end + 1, device=features.device)
        if self.context.task.exclusive:
            return self.step(image, previous, state, tokens == self.end)[0][:, : self.end]

        first_row = torch.arange(features.shape[0], device=features.device)[:, None]
        barred = (tokens < 0).expand(features.shape[0], -1)
        prefix = torch.zeros_like(image[:, :1])  # N x beams: log P(prefix)
        emitted = []
        for _ in range(min(self.end, self.options.max_labels)):
            beams = prefix.shape[1]
            following, state = self.step(image, previous, state, barred)  # (N * beams) x (C + 1)
            longer = prefix[..., None] + following[:, : self.end].reshape(-1, beams, self.end)
            emitted.append(longer.logsumexp(1))  # N x beams x C, summed over the beams
            prefix, best = longer.flatten(1).topk(min(self.options.beams, beams * self.end), dim=1)
            source, previous = (first_row * beams + best // self.end).flatten(), (best % self.end).flatten()
            image, state = image[source], (state[0][source], state[1][source])
            barred = barred[source] | (tokens == previous[:, None])
        present = torch.stack(emitted).logsumexp(0)  # N x C
        return present - (1 - present.exp()).clamp(min=1e-6).log()
