# Vectors of doubles, and the elementary functions on them.
# No lane's result depends on another lane's value, except in the group functions.

cdef extern from "vector.h" nogil:
    enum:
        LANES
        GROUP
    ctypedef double vec
    ctypedef long long mask
    vec splat(double x)
    mask less(vec a, vec b)
    mask at_most(vec a, vec b)
    mask differs(vec a, vec b)
    mask no_lanes()
    vec keep(mask m, vec a)
    vec choose(mask m, vec a, vec b)
    vec square_root(vec a)
    vec partner(vec a, int distance)
    vec group_leader(vec a)
    vec binary_exponent(vec a)
    vec power_of_two(vec n)
    int lane_bits(mask m)
    vec larger(vec a, vec b)
    vec smaller(vec a, vec b)
    ctypedef float fvec
    fvec single(double x)
    bint any_below(fvec a, float limit)
    fvec single_exponent(fvec a)
    fvec single_power_of_two(fvec n)
    vec widened(fvec a)
    unsigned int flush_subnormals()
    void restore_subnormals(unsigned int mode)


cdef inline double* lanes(const vec* a) noexcept nogil:
    return <double*>a


cdef inline void fill(vec* values, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] = splat(value)


cdef inline vec dot(const vec* a, const vec* b, Py_ssize_t count) noexcept nogil:
    cdef vec total = a[0] * b[0]
    cdef Py_ssize_t i
    for i in range(1, count):
        total = total + a[i] * b[i]
    return total


cdef inline double total_of(vec a) noexcept nogil:
    cdef double total = 0.0
    cdef int lane
    for lane in range(LANES):
        total += lanes(&a)[lane]
    return total


cdef inline vec magnitude(vec a) noexcept nogil:
    return larger(a, -a)


cdef inline vec clip(vec a, vec low, vec high) noexcept nogil:
    return smaller(larger(a, low), high)


cdef inline vec group_sum(vec a) noexcept nogil:
    a = a + partner(a, 1)
    if GROUP == 4:
        a = a + partner(a, GROUP // 2)
    # Fused multiply-adds may round the lanes' sums differently; they must agree.
    return group_leader(a)


cdef inline vec group_largest(vec a) noexcept nogil:
    a = larger(a, partner(a, 1))
    return larger(a, partner(a, GROUP // 2))


cdef inline vec split_exponential(vec x, vec* scale) noexcept nogil:
    """Return p and set scale so that exp(x) = scale (1 + p), by Taylor's series."""
    cdef double rounder = 6755399441055744.0  # 1.5 * 2^52
    x = larger(x, splat(-700.0))
    cdef vec n = (x * 1.4426950408889634 + rounder) - rounder
    cdef vec r = (x - n * 0.6931471803691238) - n * 1.9082149292705877e-10
    cdef vec r2 = r * r
    cdef vec r4 = r2 * r2
    cdef vec low = (0.5 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120))
    cdef vec middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880))
    cdef vec high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (
        1.0 / 479001600 + r * (1.0 / 6227020800.0))
    scale[0] = power_of_two(n)
    return r + r2 * (low + r4 * (middle + r4 * high))


cdef inline vec exponential(vec x) noexcept nogil:
    cdef vec scale
    cdef vec p = split_exponential(x, &scale)
    return scale * p + scale


cdef inline vec exponential_minus_one(vec x) noexcept nogil:
    cdef vec scale
    cdef vec p = split_exponential(x, &scale)
    return scale * p + (scale - 1.0)


cdef inline vec logarithm(vec x) noexcept nogil:
    """ln x for normal x > 0, by the series of 2 atanh((m - 1) / (m + 1))."""
    cdef vec n = binary_exponent(x * 1.4142135623730951)
    cdef vec scale = power_of_two(n)
    cdef vec s = (x - scale) / (x + scale)
    cdef vec z = s * s
    cdef vec z2 = z * z
    cdef vec low = (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9))
    cdef vec high = (2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17) + z2 * (2.0 / 19))
    return n * 0.6931471805599453 + s * (2.0 + z * (low + z2 * z2 * high))
