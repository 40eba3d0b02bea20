"""What the cross-validated estimators share: their metadata, the choice of alpha, and its picture."""

from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted
lazy from sklearn.metrics import check_scoring
lazy from sklearn.model_selection import check_cv

from ..._parameters import check_choice
from ..._typing import Data, Floats
from ...plotting import plot_choice
from .scoring import Scoring
from .search import Choice
from .splits import Split, make_splits


class CrossValidated(BaseEstimator):
    cv: Any
    scoring: Any
    rule: str

    def plot(self, ax: Any = None) -> Any:
        """Draw the cross-validated error against alpha, with its standard error and both choices of alpha.

        Where `scoring` was given, that score is drawn. Returns the matplotlib axes; `ax=None` makes a new figure.
        """
        check_is_fitted(self, "path_")
        name, sign = self._curve_label
        counts = self.path_.n_nonzero if self.path_.values.ndim == 2 else self.path_.values.any(axis=1).sum(axis=1)
        marks = {"best": self.alpha_min_, "within one standard error": self.alpha_1se_}
        return plot_choice(self.path_.alphas, sign * self.mean_scores_, self.standard_errors_, counts, marks, name, ax)

    def get_metadata_routing(self) -> MetadataRouter:
        """Where `fit` sends its metadata: to the splitter, and to the scorer if there is one."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(splitter=check_cv(self.cv), method_mapping=MethodMapping().add(caller="fit", callee="split"))
        if self.scoring is not None:
            scorer = check_scoring(self, self.scoring)
            router.add(scorer=scorer, method_mapping=MethodMapping().add(caller="fit", callee="score"))
        return router

    def _route(self, sample_weight: Data, weights: Floats | None, params: dict[str, Any]) -> tuple[Any, Any]:
        """The splitter's and the scorer's keywords. `weights` is `sample_weight` once checked."""
        check_choice("rule", self.rule, ("min", "1se"))
        if get_config()["enable_metadata_routing"]:
            weighted = {} if sample_weight is None else {"sample_weight": weights}
            routed = process_routing(self, "fit", **weighted, **params)
            return routed["splitter"]["split"], {} if self.scoring is None else routed["scorer"]["score"]
        if unknown := params.keys() - {"groups"}:
            raise ValueError(f"fit takes {sorted(unknown)} only with sklearn.set_config(enable_metadata_routing=True).")
        given = {name: value for name, value in params.items() if value is not None}
        return given, {} if weights is None else {"sample_weight": weights}

    def _scoring(self, X: Data, y: Data, n_rows: int, params: dict[str, Any]) -> Scoring:
        if not (isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be the name of one score, or a scorer, but is {self.scoring!r}.")
        return Scoring(check_scoring(self, self.scoring), X, y, n_rows, params)

    def _splits(self, X: Data, y: Data, weights: Floats | None, params: dict[str, Any]) -> list[Split]:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        return make_splits(splitter, X, y, len(y), weights, **params)

    def _keep_choice(self, choice: Choice, default_label: tuple[str, int]) -> int:
        """Set the attributes that describe the search, and return the position of the chosen alpha."""
        alphas, index = choice.trial.alphas, choice.index(self.rule)
        self.alpha_min_, self.alpha_1se_ = float(alphas[choice.best]), float(alphas[choice.within_error])
        self.alpha_: Any = float(alphas[index])
        self.best_score_: Any = float(choice.means[choice.best])
        self.mean_scores_, self.standard_errors_ = choice.means, choice.errors
        name = self.scoring if isinstance(self.scoring, str) else "score"
        self._curve_label = default_label if self.scoring is None else (name, 1)
        return index


def forget(estimator: BaseEstimator, *names: str) -> None:
    for name in names:
        vars(estimator).pop(name, None)
