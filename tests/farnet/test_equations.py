"""Each of FAR-Net's equations against a slow, plain version."""

import math

import pytest
import torch

from farzoo.parts import Context, build_part
from farzoo.tasks import Task


def build(kind, slot, shapes, labels):
    torch.manual_seed(0)
    context = Context("multi-label", tuple(map(str, range(labels))), (1,) * labels)
    return build_part(kind, slot, shapes, context).eval().requires_grad_(False)


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


def dot(left, right):
    return sum(float(a) * float(b) for a, b in zip(left, right, strict=True))


def plain_block(block, maps):
    """A convolution with zero padding, batch norm and ReLU, one output value at a time."""
    weight, norm = block[0].weight, block[1]
    reach = weight.shape[2] // 2
    padded = torch.nn.functional.pad(maps, (reach,) * 4)
    result = torch.zeros(len(weight), *maps.shape[1:])
    for channel, row, column in torch.cartesian_prod(*map(torch.arange, result.shape)).tolist():
        window = padded[:, row : row + 2 * reach + 1, column : column + 2 * reach + 1]
        value = dot(window.flatten(), weight[channel].flatten())
        value = (value - norm.running_mean[channel]) / math.sqrt(norm.running_var[channel] + norm.eps)
        result[channel, row, column] = max(0, value * norm.weight[channel] + norm.bias[channel])
    return result


@pytest.mark.parametrize("ada", [True, False])
@pytest.mark.parametrize(("labels", "grid"), [(1, (1, 1)), (2, (2, 3)), (4, (3, 2))])
def test_lfa_and_ada(labels, grid, ada):
    head = build("head", {"part": "farnet", "width": 3, "ada": ada}, ((4, *grid),), labels)
    for block in head.segment:
        for statistic in (block[1].weight, block[1].bias, block[1].running_var):
            statistic.uniform_(0.5, 1.5)
        block[1].running_mean.uniform_(-0.3, 0.3)
    features = torch.randn(4, *grid)

    evidence = features
    for block in head.segment:  # (8)
        evidence = plain_block(block, evidence)
    attended = []
    for values in evidence.flatten(1).tolist():
        total = sum(map(math.exp, values))
        attended.append([value * math.exp(value) / total * len(values) for value in values])  # (9)
    gates = [1.0] * labels
    if ada:
        signal = [sum(values) / len(values) for values in attended]  # (10)
        for layer in (head.excite[0], head.excite[2]):  # (11)
            signal = [
                sigmoid(dot(row, signal) + bias) for row, bias in zip(layer.weight, layer.bias, strict=True)
            ]
        gates = signal
    expected = torch.tensor(attended) * torch.tensor(gates)[:, None]  # (12)

    assert expected.abs().sum() > 0
    torch.testing.assert_close(head([features[None]])[0], expected, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(head.maps([features[None]])[0], evidence, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("labels", [1, 2, 5])
def test_arl(labels):
    relation = build("relation", {"part": "arl", "key_width": 3}, ((labels, 4),), labels)
    features = torch.randn(labels, 4)
    assert torch.equal(relation(features[None])[0], features), "it must start as the identity"
    relation.value.weight.normal_()

    expected = features.clone()  # (13)
    for label in range(labels):
        query = relation.query.weight @ features[label]
        others = [other for other in range(labels) if other != label]
        relevance = [
            math.exp(dot(relation.key.weight @ features[other], query) / math.sqrt(3)) for other in others
        ]
        for other, share in zip(others, relevance, strict=True):  # (14), (15)
            expected[label] += share / sum(relevance) * (relation.value.weight @ features[other])

    torch.testing.assert_close(relation(features[None])[0], expected)


def test_label_pool():
    pool = build("classifier", {"part": "label-pool", "scale": 2, "bias": -1}, ((2, 3),), 2)
    assert pool(torch.tensor([[[1.0, 2, 3], [0, 0, 0]]])).tolist() == [[3, -1]]


def test_loss_has_its_minus_sign_and_skips_unknown_targets():
    scores, targets = torch.tensor([[0.5, -2.0, 9.0]]), torch.tensor([[1, 0, -1]])
    expected = -(math.log(sigmoid(0.5)) + math.log(1 - sigmoid(-2))) / 2  # (16)
    assert Task("multi-label").loss(scores, targets).item() == pytest.approx(expected)
