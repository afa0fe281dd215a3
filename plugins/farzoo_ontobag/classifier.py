"""The ontology classifier (section 6.3): linear SVMs for the classes and for the nodes above them."""

import torch
from torch import Tensor
from torch.nn import functional

from farzoo.parts import IMPOSSIBLE, Classifier, Context, Rows, Shapes, fit_svms, log, softmax_weights
from farzoo_ontobag import OntobagOptions
from farzoo_ontobag.grouping import hierarchy
from farzoo_ontobag.rules import RULES

CHUNK = 512


class Ontobag(Classifier):
    """Gives logits over the classes alone, so a node's probability is the sum of its classes'."""

    weight: Tensor
    bias: Tensor
    covers: Tensor
    competes: Tensor
    mix: Tensor

    def __init__(self, options: OntobagOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        classes = len(context.labels)
        self.register_buffer("weight", torch.zeros(classes, shapes[0][0]))
        self.register_buffer("bias", torch.zeros(classes))
        self.register_buffer("covers", torch.eye(classes, dtype=torch.bool))
        self.register_buffer("competes", torch.ones(classes, dtype=torch.bool))
        self.register_buffer("mix", torch.ones(1))

    def fit(self, features: Rows, targets: Tensor, groups: Tensor) -> None:
        options, context = self.options, self.context
        if context.taxonomy is None:
            log.warning(
                "There is no taxonomy, so ontobag is a flat classifier. "
                "To give one, use --taxonomy FILE or put a taxonomy.csv beside the data."
            )
        x, classes = features[torch.arange(len(features))], targets.argmax(1)
        present = (targets == 1).any(0)
        nodes = hierarchy(context.taxonomy, context.labels, present.tolist())
        svms = fit_svms(x, nodes.covers.T[classes].int(), groups, options.c, options.folds, options.bags)

        absent = functional.pad(~present, (0, len(nodes.covers) - len(present)))
        rows = svms.usable[torch.arange(len(x)), classes]
        chunks = svms.held_out[rows].masked_fill(absent, IMPOSSIBLE).split(CHUNK)
        terms = torch.cat([RULES[options.rule](chunk, nodes.covers, nodes.competes) for chunk in chunks])
        mix = softmax_weights(terms, classes[rows])
        if len(mix) > 1 and mix[1] <= 0:
            # The hypernyms do not help on held-out images, so they get no weight.
            mix = functional.pad(softmax_weights(terms[..., :1], classes[rows]), (0, len(mix) - 1))
        if options.rule == "soft" and context.taxonomy is not None:
            log.info("An ancestor's evidence weighs %.2f of a class's own.", float(mix[1] / mix[0]))

        self.weight = svms.weight.masked_fill(absent[:, None], 0).to(x.device)
        self.bias = svms.bias.masked_fill(absent, IMPOSSIBLE).to(x.device)
        self.covers, self.competes = nodes.covers.to(x.device), nodes.competes.to(x.device)
        self.mix = mix.to(x.device)

    def forward(self, features: Tensor) -> Tensor:
        margins = functional.linear(features, self.weight, self.bias)  # N x M
        terms = RULES[self.options.rule](margins, self.covers, self.competes)  # N x C x K
        return (terms * self.mix).sum(2)
