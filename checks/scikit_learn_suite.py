"""Run scikit-learn's own tests from its installed copy, with fastreg's classes in place of its own.

Tests that fail for a reason in `EXPECTED` are counted by reason. Any other failure fails the run.
"""

import re
import sys
from collections import Counter

import pytest
from sklearn import linear_model, neural_network

import fastreg

MODULES = [
    *(f"linear_model.tests.test_{name}" for name in ("coordinate_descent", "sparse_coordinate_descent", "ridge", "logistic")),
    "neural_network.tests.test_mlp",
]
EXPECTED = {}


class Tally:
    def __init__(self):
        self.counts, self.surprises = Counter(), []

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self.counts["passed"] += 1
        elif report.failed:
            name = report.nodeid.partition("::")[2]
            reason = next((reason for reason, pattern in EXPECTED.items() if re.match(pattern, name)), None)
            self.counts[reason or "UNEXPECTED"] += 1
            if reason is None:
                self.surprises.append(f"{name}: {' '.join(report.longrepr.reprcrash.message.split())[:200]}")


def main():
    for module in linear_model, neural_network:
        for name in set(module.__all__) & set(fastreg.__all__):
            setattr(module, name, getattr(fastreg, name))
    logistic = sys.modules["sklearn.linear_model._logistic"]  # its tests import from here
    logistic.LogisticRegression, logistic.LogisticRegressionCV = fastreg.LogisticRegression, fastreg.LogisticRegressionCV
    tally = Tally()
    options = ["-q", "--tb=line", "--no-summary", "--config-file=/dev/null", "-p", "no:cacheprovider", *sys.argv[1:]]
    pytest.main([*options, "--pyargs", *(f"sklearn.{module}" for module in MODULES)], [tally])
    print(*tally.surprises, *(f"{count:6} {reason}" for reason, count in tally.counts.most_common()), sep="\n")
    sys.exit(bool(tally.surprises) or not tally.counts["passed"])


if __name__ == "__main__":
    main()
