"""Pick a few terms from a table with more columns than rows: every product of up to four diabetes measurements."""

import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import PolynomialFeatures

from fastreg import LassoCV, Ridge

measurements, progression = load_diabetes(return_X_y=True, as_frame=True)
table = PolynomialFeatures(4, include_bias=False).set_output(transform="pandas").fit_transform(measurements)
X, X_test, y, y_test = train_test_split(table, progression, random_state=1)
print(f"{len(X)} rows and {X.shape[1]:,} columns\n")

model = LassoCV(cv=10, standardize=True, rule="1se").fit(X, y)
terms = pd.DataFrame({"effect": model.standardized_coef_, "share of folds": model.selection_frequency_}, X.columns)
print(terms[model.support_].sort_values("effect", key=abs, ascending=False).round(1))

print(f"\nR2 on new patients: {model.score(X_test, y_test):.2f} with these terms,", end=" ")
print(f"{Ridge(0, standardize=True).fit(X, y).score(X_test, y_test):.0f} with all of them and no penalty")
