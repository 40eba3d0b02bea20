# Transposition, in the module's working precision.

cdef enum:
    TURNED_RUN = 64  # values of a line that are transposed at once


cdef void turn(
    Py_ssize_t n_lines, Py_ssize_t length, const real* lines, Py_ssize_t stride, real* out, Py_ssize_t out_stride
) noexcept nogil:
    """out[i * out_stride + j] = lines[j * stride + i]. Compilers make shuffles of a strip of LINE lines."""
    cdef Py_ssize_t i, j, first, start, count, whole = n_lines - n_lines % LINE
    cdef real[TURNED_RUN * LINE] strip
    for start from 0 <= start < length by TURNED_RUN:
        count = min(<Py_ssize_t>TURNED_RUN, length - start)
        for first from 0 <= first < whole by LINE:
            for i in range(count):
                for j in range(LINE):
                    strip[i * LINE + j] = lines[(first + j) * stride + start + i]
            for i in range(count):
                memcpy(out + (start + i) * out_stride + first, strip + i * LINE, LINE * sizeof(real))
        for j in range(whole, n_lines):
            for i in range(start, start + count):
                out[i * out_stride + j] = lines[j * stride + i]
