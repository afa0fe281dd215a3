"""Finding the concept that a name means, and suggesting some where none or several fit."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from farzoo.data.taxonomy.ontology import Ontology, one_line

SUGGESTIONS = 5
# Below this cosine a candidate shares only a stray syllable with the name.
LEAST_SIMILARITY = 0.18


def spelling_key(name: str) -> str:
    """The same for `AnnualCrop`, `annual_crop` and "Annual crop", but not for `1-2` and `12`."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"[\s_,/-]+", " ", folded).strip()) or folded


def _notation_key(code: str) -> str:
    """The same for `3.1.1` and `311`. Longer parts keep their dots: `1.11` is not `11.1`."""
    return code.replace(".", "") if re.fullmatch(r"\w(\.\w)+\.?", code) else code


class Matcher:
    def __init__(self, ontology: Ontology) -> None:
        self._by_label: defaultdict[str, set[str]] = defaultdict(set)
        self._by_spelling: defaultdict[str, set[str]] = defaultdict(set)
        self._by_notation: defaultdict[str, set[str]] = defaultdict(set)
        for id_, concept in ontology.concepts.items():
            for label in concept.labels or [concept.local_name]:
                self._by_label[label].add(id_)
            for name in filter(None, (*concept.labels, *concept.synonyms, concept.local_name)):
                self._by_spelling[spelling_key(name)].add(id_)
            for code in concept.notations:
                self._by_notation[_notation_key(spelling_key(code))].add(id_)

    def matches(self, name: str) -> list[str]:
        """The ids of the concepts with exactly this label; failing that, of all that go by the name."""
        key = spelling_key(name)
        return sorted(
            self._by_label.get(one_line(name))
            or self._by_spelling.get(key, set()) | self._by_notation.get(_notation_key(key), set())
        )


def suggestions(ontology: Ontology, names: Sequence[str]) -> list[list[str]]:
    """For each name, the ids of the concepts most like it, the best first."""
    ids, concepts = list(ontology.concepts), ontology.concepts.values()
    spellings = [" ".join([concept.title, *concept.labels[1:], *concept.synonyms]) for concept in concepts]
    by_spelling = _TfidfSimilarity(spellings, analyzer="char_wb", ngram_range=(3, 3))
    by_meaning = _TfidfSimilarity([" ".join(concept.hints) for concept in concepts], token_pattern=r"\w{3,}")
    found = []
    for name in names:
        similarity = by_spelling.to(name) + by_meaning.to(name)
        best = np.argsort(-similarity, kind="stable")[:SUGGESTIONS]
        found.append([ids[index] for index in best if similarity[index] >= LEAST_SIMILARITY])
    return found


class _TfidfSimilarity:
    """The cosine similarity between the TF-IDF vectors of a name and of each text."""

    def __init__(self, texts: list[str], **options: object) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._vectorizer = TfidfVectorizer(preprocessor=_words, sublinear_tf=True, **options)
        # The last text keeps the vocabulary from being empty, which scikit-learn refuses.
        self._texts = self._vectorizer.fit_transform([*texts, "none"])[:-1]

    def to(self, name: str) -> NDArray[np.float64]:
        return (self._texts @ self._vectorizer.transform([name]).T).toarray().ravel()


def _words(text: str) -> str:
    """`SeaLakes` becomes "sea lake"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", text).casefold()
    return re.sub(r"(?<=\w{3})s\b", "", spaced)
