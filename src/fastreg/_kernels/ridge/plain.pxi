# Ridge with no options, from rows to results in one call: on small data, Python would take longer than the sums.


def solve_plain_ridge(
    DenseDesign X, DenseDesign y, double alpha, double unit, double tol, tuple square_range, Team team
):
    """The coefficients, intercepts and gaps by target, and the columns' deviations, for centred designs.

    alpha and the gaps are in the caller's units, where a row of root weight 1 weighs `unit`.
    None where anything needs more care: a sum of squares out of range, a poor factor or a gap over `tol`.
    """
    cdef Py_ssize_t j, k, p = X.n_features, count = y.n_features
    cdef double least = square_range[0], most = square_range[1]
    cdef const double[:, :] products = comoments(X, y, team)
    cdef Arena arena = Arena()
    cdef double* weights = arena.take(2 * p)
    cdef char* used = <char*>(weights + p)
    for j in range(p + count):
        if not (least if j >= p else -INFINITY) < products[j, j] < most:
            return None
    X.adopt_squares(empty(p))
    for j in range(p):
        X.lengths[j], weights[j], used[j] = products[j, j], 1, products[j, j] > 0
    cdef RidgeSystem system = RidgeSystem.__new__(RidgeSystem)
    system.factor(products[:p, :p], alpha / unit, weights, used, team)
    if not system.amplification <= CAN_BE_REFINED:
        return None
    coefs, intercepts, steps = system.solve(products[p:, :p]), y.means(), system.refining_steps
    gaps = None if steps else system.gains(products[p:, :p], coefs)
    for _ in range(steps):
        gaps = system.refine(X, y.rows(0, y.n_rows).T, coefs)
    cdef double* gap = address(gaps)
    cdef double* intercept = address(intercepts)
    cdef const double* coef = address(coefs)
    for k in range(count):
        if not gap[k] <= tol * products[p + k, p + k] / 2:
            return None
        intercept[k] -= X.level(coef + k * p)
        gap[k] *= 2 * unit
    return coefs, intercepts, gaps, deviations(X.squares, X.weight)
