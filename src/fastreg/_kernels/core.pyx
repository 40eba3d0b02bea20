"""The kernels of the linear models, as one module so that it can be compiled once for each instruction set.

Each part uses only those above it. Matrices are column-major, as in BLAS, unless a comment says otherwise.
"""

include "base/blas.pxi"
include "base/memory.pxi"
include "base/team.pxi"
include "base/exponential.pxi"
include "base/products.pxi"
include "base/triangular.pxi"

include "design/design.pxi"
include "design/dense.pxi"
include "design/sparse_gram.pxi"
include "design/sparse.pxi"
include "design/moments.pxi"
include "design/subset.pxi"
include "design/rows.pxi"
include "design/rescale.pxi"

include "lasso/penalty.pxi"
include "lasso/twins.pxi"
include "lasso/working_set.pxi"
include "lasso/cholesky.pxi"
include "lasso/gram_solver.pxi"
include "lasso/residual_solver.pxi"
include "lasso/inner.pxi"
include "lasso/least_squares.pxi"

include "glm/loss.pxi"
include "glm/logistic.pxi"
include "glm/predictor.pxi"
include "glm/stacked.pxi"
include "glm/coupled.pxi"
include "glm/subproblem.pxi"
include "glm/quadratic.pxi"
include "glm/span.pxi"
include "glm/balance.pxi"
include "glm/newton.pxi"

include "path/candidates.pxi"
include "path/trace.pxi"
include "path/driver.pxi"

include "ridge/closed_form.pxi"
include "ridge/certificate.pxi"
include "ridge/conjugate.pxi"
include "ridge/gradient_descent.pxi"
