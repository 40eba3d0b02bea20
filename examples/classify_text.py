"""Tell which package of scikit-learn a paragraph of its documentation comes from, and by which words."""

import inspect

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

from fastreg import LogisticRegressionCV

PACKAGES = "cluster", "decomposition", "ensemble", "linear_model", "preprocessing"

labelled = {
    paragraph: package
    for _, estimator in all_estimators()
    if (package := estimator.__module__.split(".")[1]) in PACKAGES
    for paragraph in inspect.getdoc(estimator).split("\n\n")
    if len(paragraph) > 150 and ">>>" not in paragraph
}
texts, new_texts, labels, new_labels = train_test_split(list(labelled), list(labelled.values()), random_state=0)

vectorizer, model = TfidfVectorizer(stop_words="english"), LogisticRegressionCV(l1_ratios=[0.9], rule="1se")
pipeline = make_pipeline(vectorizer, model).fit(texts, labels)
words = vectorizer.get_feature_names_out()

print(f"{len(texts):,} paragraphs; {model.support_.any(axis=0).sum():,} of {len(words):,} words are used")
print(f"accuracy on new paragraphs: {pipeline.score(new_texts, new_labels):.0%}\n")
for package, effects in zip(model.classes_, model.standardized_coef_, strict=True):
    print(f"{package:>14}: {', '.join(words[np.argsort(-effects)[:6]])}")
