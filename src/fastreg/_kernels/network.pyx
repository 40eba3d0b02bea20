"""The kernels of the network, compiled once for each instruction set and each precision.

Each part uses only those above it. Matrices are row-major, and a sample is a row.
"""

include "base/blas.pxi"
include "base/memory.pxi"
include "base/helper.pxi"
include "base/team.pxi"
include "base/exponential.pxi"
include "base/turn.pxi"

include "network/real.pxi"
include "network/random.pxi"
include "network/products.pxi"

include "network/source.pxi"
include "network/augment.pxi"
include "network/feed.pxi"

include "network/layout.pxi"
include "network/optimizers.pxi"
include "network/layers.pxi"
include "network/losses.pxi"
include "network/network.pxi"
include "network/outputs.pxi"
include "network/update.pxi"
