from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats, Indices

class Helper:
    address: int
    def serve(self) -> None: ...

class Team:
    is_lent: bool
    size: int
    progress: Callable[[int], object] | None
    def __init__(self, helpers: tuple[int, ...] = ()) -> None: ...
    def __enter__(self) -> Team: ...
    def __exit__(self, *_: object) -> None: ...
    def dismiss(self) -> None: ...
    def stop(self, error: BaseException) -> None: ...

class Design:
    n_rows: int
    n_features: int
    n_entries: int
    weight: float
    centred: bool
    has_rows: bool
    is_sparse: bool
    shift: Floats
    offset: Floats
    sums: Floats
    squares: Floats
    fingerprints: Floats
    root_weights: Floats | None
    def gram(self, team: Team) -> Floats: ...
    def describe(self, targets: Floats, team: Team) -> Floats: ...
    def means(self) -> Floats: ...
    def adopt_squares(self, squares: Floats) -> None: ...
    def correlations(self, vectors: Floats, team: Team) -> Floats: ...
    def products(self, coefs: Floats, team: Team) -> Floats: ...
    def gradients(self, coefs: Floats, targets: Floats, team: Team) -> Floats: ...

class DenseDesign(Design):
    def __init__(
        self,
        X: NDArray[Any],
        root_weights: Floats | None = None,
        centred: bool = False,
        typical_rows: tuple[int, int, int] = ...,
    ) -> None: ...
    def rows(self, start: int, stop: int) -> Floats: ...

class SparseDesign(Design):
    values: memoryview
    rows: memoryview
    starts: memoryview
    def __init__(
        self,
        values: Floats,
        rows: NDArray[np.int32],
        starts: Indices,
        n_rows: int,
        root_weights: Floats | None,
        centred: bool,
    ) -> None: ...

class SparseRows(Design):
    def __init__(
        self,
        values: Floats,
        columns: NDArray[np.int32],
        starts: Indices,
        n_features: int,
        root_weights: Floats | None,
        centred: bool,
        typical_rows: tuple[int, int, int],
    ) -> None: ...
    def measure(self, team: Team) -> None: ...

class GramDesign(Design):
    array: Floats
    def __init__(self, gram: Floats, n_rows: int, fingerprints: Floats | None = None) -> None: ...

def deviations(squares: Floats, weight: float) -> Floats: ...
def least_square(squares: Floats, ridge: Floats, n_rows: int) -> float: ...
def inspect_indices(indices: NDArray[Any], starts: Indices) -> tuple[int, int, bool]: ...
def transpose(
    values: Floats, columns: NDArray[np.int32], starts: Indices, n_columns: int, team: Team
) -> tuple[Floats, NDArray[np.int32], Indices]: ...
def multiply_stored(
    values: Any, places: Any, starts: Any, n_rows: int, by_rows: bool, coefs: Floats, team: Team
) -> Floats | None: ...
def comoments(X: DenseDesign | SparseRows, y: DenseDesign | None, team: Team) -> Floats: ...
def rough_gram(X: DenseDesign, targets: Floats | None, team: Team) -> tuple[Floats | None, Any]: ...
def rough_row_gram(X: DenseDesign, scales: Floats, team: Team) -> Floats: ...
def row_gram(X: DenseDesign, scales: Floats, team: Team) -> Floats: ...

class LeftOut:
    is_undefined: bool
    def __init__(self, rotated: Floats, shrink: Floats, is_penalized: NDArray[np.bool_], scale: float) -> None: ...
    def add_up(self, left: Floats, y: Floats, free: Floats, residuals: Floats | None) -> Floats: ...

class PathSolver:
    wants_rows: bool
    excluded: list[int]
    def __init__(
        self,
        design: Design,
        target: tuple[Floats | None, Floats, float],
        penalty: Floats,
        start: Floats | None,
        tol: float,
        most_rounds: int,
        team: Team,
        inner: NewtonSolver | None = None,
    ) -> None: ...
    def entry_alpha(self, l1: Floats) -> float: ...
    def solve(self, alphas: Floats, largest_set: int) -> tuple[Indices, Floats, Floats, Indices]: ...

HARMLESS: float
CAN_BE_REFINED: float

class RidgeSystem:
    refining_steps: int
    def __init__(self, gram: Floats, alpha: float, weights: Floats, used: NDArray[np.bool_], team: Team) -> None: ...
    def amplifies_within(self, most: float) -> bool: ...
    def solve(self, sides: Floats) -> Floats: ...
    def refine(self, rows: Design, targets: Floats, solutions: Floats) -> Floats: ...
    def gains(self, sides: Floats, solutions: Floats) -> Floats: ...

class RowMap:
    inverse_weights: Floats
    basis: Floats
    def __init__(self, design: Design, inverse_weights: Floats, basis: Floats, team: Team) -> None: ...
    def project(self, vectors: Floats) -> Floats: ...
    def deflate(self, kernel: Floats, sign: float) -> None: ...
    def lift(self, duals: Floats) -> Floats: ...

class DualRidge:
    system: RidgeSystem
    coefs: Floats | None
    sizes: Floats
    def __init__(self, rows: RowMap, kernel: Floats, alpha: float, targets: Floats) -> None: ...
    def refine(self) -> Floats: ...
    def gaps(self) -> Floats: ...

class PlainRidge:
    coefs: Floats | None
    intercepts: Floats
    gaps: Floats
    deviations: Floats
    def __init__(
        self,
        X: DenseDesign,
        y: DenseDesign,
        alpha: float,
        unit: float,
        tol: float,
        square_range: tuple[float, float],
        team: Team,
    ) -> None: ...

def eigen(matrix: Floats, team: Team) -> tuple[Floats, Floats]: ...

class ConjugateGradients:
    def __init__(self, design: SparseDesign, y: Floats, ridge: Floats, preconditioner: Floats, team: Team) -> None: ...
    def solve(self, coef: Floats, goal: float, most_steps: int) -> tuple[float, int]: ...

class RowReader:
    def __init__(self, stored: Design, roots: Floats, centre: Floats, y: Floats) -> None: ...

class GradientDescent:
    steepest: float
    streak: int
    loss: float
    diverged: bool
    def __init__(
        self,
        design: Design,
        target: tuple[Floats, float, Floats],
        metric: tuple[Floats, Floats],
        position: tuple[Floats, Floats],
        step: tuple[float, float],
        team: Team,
    ) -> None: ...
    def gap(self) -> float: ...
    def descend(self, losses: Floats, tol: float, by_gap: bool) -> tuple[int, float]: ...
    def run_epoch(self, rows: RowReader, order: Indices, batch_size: int, damping: float) -> None: ...

def rescale(X: DenseDesign, means: Floats, scales: Floats, undoes: bool, team: Team) -> tuple[NDArray[Any], bool]: ...
def rescale_sparse(X: SparseDesign, by_rows: bool, scales: Floats, undoes: bool, team: Team) -> tuple[Floats, bool]: ...
def softmax(logits: DenseDesign, team: Team) -> NDArray[Any]: ...

class Loss: ...

class LogLoss(Loss):
    def __init__(self, labels: NDArray[np.int32], n_classes: int) -> None: ...

class StackedDesign(Design):
    def __init__(self, base: Design, n_outputs: int, is_taken_whole: bool) -> None: ...

class NewtonSolver:
    runs_off: bool
    spare_steps: float
    def __init__(self, loss: Loss, intercepts: Floats, is_smooth: bool, is_exact: bool) -> None: ...
    def accepted_intercepts(self, n_alphas: int) -> Floats: ...
