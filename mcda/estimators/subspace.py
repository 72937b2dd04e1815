"""What the three PCA estimators share: a centre, orthonormal components, and scores along them."""

from collections.abc import Collection
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from mcda.clouds import Cloud
from mcda.errors import ParameterError
from mcda.estimators.validation import map_points, validate_cloud


class SubspaceEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer whose `fit` sets `center_` and `components_`."""

    _allows_complex: ClassVar[bool] = False
    n_components: int
    center_: NDArray[Any]
    components_: NDArray[Any]

    def transform(self, X: Any) -> Any:
        """The (N, n_components) scores of `X`: a lazy Dask array if `X` is chunked."""
        check_is_fitted(self, "components_")
        score = partial(_to_scores, center=self.center_, weights=self._score_weights())
        return map_points(self, X, score, allow_complex=self._allows_complex)

    def inverse_transform(self, X: Any) -> Any:
        """The points of the fitted subspace that have the scores `X`."""
        check_is_fitted(self, "components_")
        place = partial(_to_points, center=self.center_, components=self.components_)
        width = self._n_features_out
        return map_points(self, X, place, allow_complex=self._allows_complex, width=width)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _score_weights(self) -> NDArray[Any]:
        return self.components_.conj().T

    def _validate_cloud(self, X: Any) -> Cloud:
        require_count("n_components", self.n_components)
        cloud = validate_cloud(self, X, allow_complex=self._allows_complex)
        if self.n_components > cloud.n_features:
            raise ParameterError(
                f"n_components={self.n_components} is more than the points' "
                f"n_features={cloud.n_features}; ask for at most {cloud.n_features}."
            )
        return cloud


def require_count(name: str, value: Any) -> None:
    """Refuse a parameter that is not a positive whole number."""
    if not isinstance(value, Integral) or isinstance(value, bool) or value < 1:
        raise ParameterError(f"{name}={value!r} is not valid; give a whole number, at least 1.")


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a parameter that is not among `choices`."""
    if value not in tuple(choices):
        listed = ", ".join(map(repr, choices))
        raise ParameterError(f"{name}={value!r} is not known; give one of {listed}.")


def _to_scores(points: NDArray[Any], *, center: NDArray[Any], weights: NDArray[Any]) -> Any:
    return (points - center) @ weights


def _to_points(scores: NDArray[Any], *, center: NDArray[Any], components: NDArray[Any]) -> Any:
    return scores @ components + center
