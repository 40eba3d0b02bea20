# The two products that the network needs: dense by dense through BLAS, and mostly zero by dense, which BLAS lacks.

from scipy.linalg.cython_blas cimport sgemm

cdef extern from *:
    """
    #if HAS_AVX512  /* No compiler finds its way from a loop to the compress instruction. */
    #include <immintrin.h>
    #if SINGLE
    #define VECTOR(operation, suffix) _mm512_##operation##_ps##suffix
    #else
    #define VECTOR(operation, suffix) _mm512_##operation##_pd##suffix
    #endif
    static inline int compress_vector(const real* line, int first, int32_t* places, real* values) {
        __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        unsigned mask = VECTOR(cmp, _mask)(VECTOR(loadu,)(line), VECTOR(setzero,)(), _CMP_NEQ_UQ);
        VECTOR(storeu,)(values, VECTOR(maskz_compress,)(mask, VECTOR(loadu,)(line)));
        lanes = _mm512_add_epi32(lanes, _mm512_set1_epi32(first));
        _mm512_storeu_si512(places, _mm512_maskz_compress_epi32(mask, lanes));
        return __builtin_popcount(mask);
    }
    #else
    #define compress_vector(line, first, places, values) 0
    #endif
    """
    int compress_vector(const real* line, int first, int32_t* places, real* values) nogil
    int trailing_zeros "__builtin_ctzll"(uint64_t bits) nogil

cdef enum:
    PRODUCT_DEPTH = 240  # with AVX-512, OpenBLAS does not pack a product of up to a million multiplications
    TURNED_CELLS = 1200  # nor, where both factors run along the sum, a result of up to this many numbers

# Rough speeds of one core, which only decide whether to share a job.
cdef double SECONDS_PER_TERM = sizeof(real) * 2.5e-12  # of a dense product
cdef double SECONDS_PER_VALUE = sizeof(real) * 8e-11  # to load it, activate it, or step it

cdef struct Grid:
    real* data
    Py_ssize_t stride
    bint by_columns

cdef struct Compressed:  # the non-zeros of each line of a matrix
    Py_ssize_t* starts
    int32_t* places
    real* values


cdef inline Grid corner(Grid a, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    """a[row:, column:]"""
    a.data += column * a.stride + row if a.by_columns else row * a.stride + column
    return a


cdef inline Grid transposed(Grid a) noexcept nogil:
    return Grid(a.data, a.stride, not a.by_columns)


cdef inline void fetch(const real* data, Py_ssize_t n_lines, Py_ssize_t length, Py_ssize_t stride) noexcept nogil:
    """Ask memory for some short lines that lie far apart, which the processor would not see coming."""
    cdef Py_ssize_t i, j
    for i in range(n_lines):
        for j from 0 <= j < length + LANES by LANES:
            prefetch(data + i * stride + j)


cdef void dense_product(
    int rows, int columns, int depth, Grid a, Grid b, Grid out, bint adds, bint is_cold
) noexcept nogil:
    """out = a @ b, or out += a @ b; out is row-major. BLAS sees it as out.T = b.T @ a.T.

    `is_cold` says that a is not in cache.
    """
    cdef char a_form = b"T" if a.by_columns else b"N", b_form = b"T" if b.by_columns else b"N"
    cdef int a_stride = a.stride, b_stride = b.stride, out_stride = out.stride
    cdef int start, count, step = blocks_in(depth, blocks_in(depth, PRODUCT_DEPTH)) if HAS_AVX512 else depth
    cdef real one = 1, keep
    cdef real* left
    cdef real* right
    if HAS_AVX512 and b.by_columns and not a.by_columns and depth >= 32 and rows * columns > TURNED_CELLS:
        start = rows // 2
        dense_product(start, columns, depth, a, b, out, adds, is_cold)
        dense_product(rows - start, columns, depth, corner(a, start, 0), b, corner(out, start, 0), adds, is_cold)
        return
    for start from 0 <= start < depth by step:
        count, keep = min(step, depth - start), adds or start > 0
        left, right = corner(a, 0, start).data, corner(b, start, 0).data
        if HAS_AVX512 and is_cold and a.by_columns:  # BLAS will read across its lines, unpacked
            fetch(left, count, rows, a.stride)
        if SINGLE:
            sgemm(&b_form, &a_form, &columns, &rows, &count, <float*>&one, <float*>right, &b_stride,
                  <float*>left, &a_stride, <float*>&keep, <float*>out.data, &out_stride)
        else:
            gemm(b_form, a_form, columns, rows, count, 1, <double*>right, b_stride,
                 <double*>left, a_stride, keep, <double*>out.data, out_stride)


cdef inline void combine_rows(
    Compressed a, Py_ssize_t first, Py_ssize_t rows, int columns, Grid b, Grid out, bint adds
) noexcept nogil:
    cdef real[PANEL_UNITS] sums
    cdef real value
    cdef real* terms
    cdef Py_ssize_t row, entry
    cdef int j
    for row in range(rows):
        for j in range(columns):
            sums[j] = 0
        for entry in range(a.starts[first + row], a.starts[first + row + 1]):
            value, terms = a.values[entry], b.data + a.places[entry] * b.stride
            for j in range(columns):
                sums[j] += value * terms[j]
        terms = out.data + row * out.stride
        if adds:
            for j in range(columns):
                sums[j] += terms[j]
        for j in range(columns):
            terms[j] = sums[j]


cdef void sparse_product(
    Compressed a, Py_ssize_t first, Py_ssize_t rows, int columns, Grid b, Grid out, bint adds
) noexcept nogil:
    """As `dense_product`, for a[first : first + rows] and a row-major b no wider than a panel."""
    # Given the width as a constant, the compiler keeps the sums in registers.
    if columns == 4 * LANES:
        combine_rows(a, first, rows, 4 * LANES, b, out, adds)
    elif columns == 3 * LANES:
        combine_rows(a, first, rows, 3 * LANES, b, out, adds)
    elif columns == 2 * LANES:
        combine_rows(a, first, rows, 2 * LANES, b, out, adds)
    elif columns == LANES:
        combine_rows(a, first, rows, LANES, b, out, adds)
    else:
        combine_rows(a, first, rows, columns, b, out, adds)


cdef inline uint32_t nonzero_bits(const real* line) noexcept nogil:
    """Of 32 values."""
    cdef uint32_t j, mask = 0
    for j in range(32):
        mask |= <uint32_t>(line[j] != <real>0) << j
    return mask


cdef inline Py_ssize_t compress(Py_ssize_t count, const real* line, int32_t* places, real* values) noexcept nogil:
    """List a line's non-zeros, and return their number. It may write up to 16 entries beyond them."""
    cdef Py_ssize_t j, first, found = 0, step = LANES if HAS_AVX512 else 64, whole = count - count % step
    cdef uint64_t mask
    for first from 0 <= first < whole by step:
        if HAS_AVX512:
            found += compress_vector(line + first, first, places + found, values + found)
            continue
        mask = nonzero_bits(line + first) | <uint64_t>nonzero_bits(line + first + 32) << 32
        while mask:
            j, mask = first + trailing_zeros(mask), mask & (mask - 1)
            places[found], values[found] = j, line[j]
            found += 1
    for j in range(whole, count):  # without a branch, which would be mispredicted
        places[found], values[found] = j, line[j]
        found += line[j] != <real>0
    return found


cdef void transpose_entries(Compressed a, Py_ssize_t rows, Py_ssize_t columns, Compressed out) noexcept nogil:
    """A counting sort by column. `out.starts` has room for columns + 2."""
    cdef Py_ssize_t row, entry, at
    cdef Py_ssize_t* cursors = out.starts + 1  # each ends where the next column starts
    memset(out.starts, 0, (columns + 2) * sizeof(Py_ssize_t))
    for entry in range(a.starts[rows]):
        cursors[a.places[entry] + 1] += 1
    for at in range(columns):
        cursors[at + 1] += cursors[at]
    for row in range(rows):
        for entry in range(a.starts[row], a.starts[row + 1]):
            at = cursors[a.places[entry]]
            cursors[a.places[entry]] = at + 1
            out.places[at], out.values[at] = row, a.values[entry]
