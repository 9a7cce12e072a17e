import subprocess
import sys

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from ratta.estimator import RattaClassifier

CANNOT_APPLY = {
    "check_classifiers_classes": "It uses -1 as a class, and exempts its own such estimators by name."
}
TRUTH = np.arange(240) % 6


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def noise(seed, count):
    return unit(np.random.default_rng(seed).normal(size=(count, 64)))


CENTRES = noise(1, 6)
TEXTS = unit(CENTRES + 2.6 * noise(2, 6))
ROWS = unit(CENTRES[TRUTH] + 1.2 * noise(3, 240))
NEW_ROWS = unit(CENTRES[TRUTH] + 1.2 * noise(4, 240))


def test_it_passes_the_checks_of_scikit_learn():
    results = check_estimator(RattaClassifier(), expected_failed_checks=CANNOT_APPLY, on_skip=None)
    assert {each["check_name"] for each in results if each["status"] == "xfail"} == set(CANNOT_APPLY)


def test_unlabelled_rows_improve_on_the_texts():
    fitted = RattaClassifier(TEXTS, logit_scale=25).fit(ROWS, np.full(240, -1))
    assert fitted.score(NEW_ROWS, TRUTH) > ((NEW_ROWS @ TEXTS.T).argmax(1) == TRUTH).mean() + 0.1


@pytest.mark.parametrize("kind", [object, str])
def test_a_label_a_class_will_do_with_no_texts(kind):
    names = np.array(list("fedcba"))
    labels = np.array([*names, *[-1] * 234], kind)
    fitted = RattaClassifier().fit(ROWS, labels)
    assert list(fitted.classes_) == list("abcdef")
    assert fitted.score(NEW_ROWS, names[TRUTH]) > 0.9


def test_classes_name_the_class_vectors():
    names = np.array(list("fedcba"))
    by_number = RattaClassifier(TEXTS, logit_scale=25).fit(ROWS, np.full(240, -1))
    by_name = RattaClassifier(TEXTS, classes=names, logit_scale=25).fit(ROWS, np.full(240, -1))
    assert list(by_name.predict(NEW_ROWS)) == list(names[by_number.predict(NEW_ROWS)])


@pytest.mark.parametrize(
    ("estimator", "label", "cause"),
    [
        (RattaClassifier(), -1, "needs a label"),
        (RattaClassifier(TEXTS), 6, "not among the classes"),
        (RattaClassifier(TEXTS[:, :5]), 0, "5 features"),
        (RattaClassifier(TEXTS, classes=[0, 1]), 0, "one distinct label"),
    ],
)
def test_wrong_calls(estimator, label, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(ROWS, np.full(240, label))


def test_it_loads_no_model_code():
    script = "import sys, ratta.estimator; assert not {'torch', 'lancedb', 'transformers'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
