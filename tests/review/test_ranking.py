import numpy as np

from farzoo.labelling.proposals import most_useful_first
from farzoo.tasks import Task


def test_doubt_is_that_of_the_worst_known_label():
    targets = np.array([[1, 0], [1, 0], [1, -1]], np.int8)
    probabilities = np.array([[0.9, 0.2], [0.9, 0.95], [0.9, 0.95]])
    doubt, likeliest = Task("multi-label").doubt(targets, probabilities)
    np.testing.assert_allclose(doubt, [0.2, 0.95, 0.1])
    assert likeliest[:, 1].tolist() == [False, True, False]


def test_a_class_is_doubted_only_where_another_is_likelier():
    targets = np.array([[1, 0, 0], [1, 0, 0]], np.int8)
    probabilities = np.array([[0.4, 0.3, 0.3], [0.1, 0.9, 0.0]])
    np.testing.assert_allclose(Task("single-label").doubt(targets, probabilities)[0], [3 / 7, 0.9])
    np.testing.assert_allclose(Task("single-label").uncertainty(probabilities), [0.9, 0.2])


def test_unsure_and_novel_images_come_first_and_their_likes_last():
    known, a, b, c = np.eye(4, dtype=np.float32)
    images = {  # how unsure, whether novel, the embedding
        "sure": (0.0, False, c),
        "like a known one": (0.9, False, known),
        "unsure": (0.8, False, a),
        "like the unsure one": (0.7, False, a),
        "novel": (0.0, True, b),
    }
    order = most_useful_first(*map(np.array, zip(*images.values(), strict=True)), known[None])
    assert [list(images)[place] for place in order[:3]] == ["novel", "unsure", "sure"]
    assert sorted(order) == list(range(5))


def test_a_large_pool_is_ranked_whole():
    random = np.random.default_rng(0)
    points = random.normal(size=(600, 8))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    order = most_useful_first(random.random(600), np.zeros(600, bool), points, points[:1])
    assert sorted(order) == list(range(600))
