import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from farzoo.data.taxonomy import Taxonomy
from farzoo.parts import Context
from farzoo_standard import LdaOptions
from farzoo_standard.lda import Lda


def test_without_shrinkage_it_agrees_with_scikit_learn(blobs, fitted):
    x, targets, unseen, _ = blobs([40] * 4, spread=0.5)
    ours = fitted(Lda, LdaOptions(shrinkage=1e-4), x, targets)(unseen).argmax(1)
    theirs = LinearDiscriminantAnalysis().fit(x, targets.argmax(1)).predict(unseen)
    assert (ours.numpy() == theirs).mean() > 0.99


def test_one_image_of_a_class_is_enough_and_a_class_with_none_is_never_given(blobs, fitted):
    x, targets, unseen, truth = blobs([1, 0, 1], spread=3)
    probabilities = fitted(Lda, LdaOptions(), x, targets)(unseen).softmax(1)
    assert probabilities[:, 1].max() == 0
    assert (probabilities.argmax(1) == truth).float().mean() > 0.95


def test_with_few_images_a_taxonomy_keeps_mistakes_in_the_family():
    labels = tuple(f"c{number:02}" for number in range(40))
    families = [(label, f"f{number // 4}") for number, label in enumerate(labels)]
    tree = Taxonomy(edges=(*families, *((family, "all") for _, family in families)))
    centres = 0.5 * torch.randn(10, 30).repeat_interleave(4, 0) + 0.2 * torch.randn(40, 30)
    classes = torch.arange(40)
    x, unseen = (centres.repeat(each, 1) + torch.randn(40 * each, 30) for each in (2, 100))

    def right_family(taxonomy):
        lda = Lda(LdaOptions(), ((30,),), Context("single-label", labels, (2,) * 40, taxonomy))
        lda.fit(x, torch.eye(40).repeat(2, 1), classes.repeat(2))
        return (lda(unseen).argmax(1) // 4 == classes.repeat(100) // 4).float().mean()

    assert right_family(tree) > right_family(None) + 0.02
