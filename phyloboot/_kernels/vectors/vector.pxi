# The two ways to fill a register, between which the engines differ.
#
# For many problems, a `vec` holds a number for each of them, one to a lane. No lane's result
# depends on another's. For one problem, a `vec` is a plain double, and a `strip` holds the
# numbers of several states. The loops that matter run over strips, and so serve both.

cdef extern from "vectors/vector.h" nogil:
    enum:
        STATES  # set when the engine is compiled
        WIDTH
        LANES
        STRIP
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
    int lane_bits(mask m)
    vec larger(vec a, vec b)
    vec smaller(vec a, vec b)

    ctypedef double strip
    strip exchanged(strip a, int pattern)
    vec strip_sum(strip a)
    vec strip_least(strip a)
    vec first_of(strip a)
    strip strip_of(double x)
    strip repeated(vec a)
    strip binary_exponents(strip a)
    strip powers_of_two(strip n)
    strip strip_larger(strip a, strip b)
    strip strip_smaller(strip a, strip b)

    ctypedef float fvec
    ctypedef double wide
    fvec single(double x)
    ctypedef float fentry
    fentry entry_of(double x)
    wide no_sums()
    bint any_below(fvec a, float limit)
    fvec single_exponent(fvec a)
    fvec single_power_of_two(fvec n)
    wide widened(fvec a)
    unsigned int flush_subnormals()
    void restore_subnormals(unsigned int mode)

cdef extern from *:
    enum:
        STRIPS "(STATES / STRIP)"  # in the numbers of all states
        PAIRS "(STATES * (STATES - 1) / 2)"
        TILE "(STATES == 4 ? 4 : STATES == 20 ? 10 : 8)"  # sums that stay in registers together
        PATTERNS_PER_BLOCK "(2 * WIDTH)"
    const double LN_2 "0.6931471805599453"


cdef inline double* lanes(const vec* a) noexcept nogil:
    return <double*>a


cdef inline strip* strips(const vec* values) noexcept nogil:
    return <strip*>values


cdef inline void fill(vec* values, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] = splat(value)


cdef inline vec dot(const vec* a, const vec* b, Py_ssize_t count) noexcept nogil:
    cdef strip sums = strip_of(0.0)
    cdef Py_ssize_t i
    for i in range(count // STRIP):
        sums += strips(a)[i] * strips(b)[i]
    cdef vec total = strip_sum(sums)
    for i in range(count - count % STRIP, count):
        total += a[i] * b[i]
    return total


cdef inline vec over_states(const strip* a, const strip* b) noexcept nogil:
    """The sum of the products."""
    cdef strip sums = a[0] * b[0]
    cdef int i
    for i in range(1, STRIPS):
        sums += a[i] * b[i]
    return strip_sum(sums)


# Copying one entry into a whole strip is slow, and exchanging entries is quick. So square matrices
# that multiply a vector are stored skewed: entry [row][column] stands in row `skewed(row, column)`.

cdef inline Py_ssize_t skewed(Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return row ^ (column & (STRIP - 1))


# The loops over rows go strip by strip, and within each by `turn`. The compiler unrolls that inner
# loop however many states there are, and so knows which entries to exchange.

cdef inline void combination(const strip* factors, const strip* rows, strip* out) noexcept nogil:
    """The sum of a skewed matrix's rows, each times its factor."""
    cdef strip[STRIPS] sums
    cdef strip factor
    cdef int place, turn, i
    for i in range(STRIPS):
        sums[i] = rows[i] * factors[0]
    for place in range(STRIPS):
        for turn in range(STRIP):
            if place or turn:
                factor = exchanged(factors[place], turn)
                for i in range(STRIPS):
                    sums[i] += rows[(place * STRIP + turn) * STRIPS + i] * factor
    for i in range(STRIPS):
        out[i] = sums[i]


cdef inline void add_outer_product(const strip* a, const strip* b, strip* matrix) noexcept nogil:
    """Add a[row] b[column] to each entry of a skewed matrix."""
    cdef strip factor
    cdef int place, turn, i
    for place in range(STRIPS):
        for turn in range(STRIP):
            factor = exchanged(a[place], turn)
            for i in range(STRIPS):
                matrix[(place * STRIP + turn) * STRIPS + i] += b[i] * factor


cdef inline double total_of(wide sums) noexcept nogil:
    cdef double total = 0.0
    cdef int lane
    for lane in range(WIDTH):
        total += (<double*>&sums)[lane]
    return total


cdef inline vec magnitude(vec a) noexcept nogil:
    return larger(a, -a)


cdef inline vec clip(vec a, vec low, vec high) noexcept nogil:
    return smaller(larger(a, low), high)
