# Counts over a table of patterns.

def count_codes(const uint8_t[:, ::1] codes not None, Py_ssize_t n_codes):
    """How often each code occurs in each column: (columns, codes)."""
    require(0 < n_codes <= 256, "bad number of codes")
    cdef double[:, ::1] counts = np.zeros((codes.shape[1], n_codes))
    cdef Py_ssize_t row, pattern
    with nogil:
        for row in range(codes.shape[0]):
            for pattern in range(codes.shape[1]):
                counts[pattern, codes[row, pattern] & (n_codes - 1)] += 1
    return counts.base


def count_frequencies(
    const double[:, ::1] counts not None, const uint64_t[::1] state_sets not None,
    const double[:, ::1] weights not None, Py_ssize_t n_states,
):
    """The states' frequencies under each row of pattern weights: (rows, states).

    `counts` says how often each of some sets of states occurs in each pattern: (sets, patterns).
    """
    cdef Py_ssize_t n_sets = state_sets.shape[0], row, place
    require(
        counts.shape[0] == n_sets <= 256 and counts.shape[1] == weights.shape[1]
        and 0 < n_states <= 64, "counts and weights do not match")
    for place in range(n_sets):
        require(0 < state_sets[place] <= <uint64_t>-1 >> (64 - n_states), "bad set of states")
    cdef double[:, ::1] frequencies = np.full((weights.shape[0], n_states), 1.0 / n_states)
    cdef double[256] totals
    with nogil:
        for row in range(weights.shape[0] if n_sets else 0):
            for place in range(n_sets):
                totals[place] = inner_product(&weights[row, 0], &counts[place, 0], weights.shape[1])
            share_ambiguous_counts(totals, &state_sets[0], n_sets, &frequencies[row, 0], n_states)
    return frequencies.base


cdef inline double inner_product(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef double[8] sums  # apart, so that no addition waits for the last
    cdef Py_ssize_t block, i
    memset(sums, 0, sizeof(sums))
    for block in range(size // 8):
        for i in range(8):
            sums[i] += a[8 * block + i] * b[8 * block + i]
    for i in range(size // 8 * 8, size):
        sums[0] += a[i] * b[i]
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7]


cdef void share_ambiguous_counts(
    const double* totals, const uint64_t* state_sets, Py_ssize_t n_sets, double* frequencies,
    Py_ssize_t n_states,
) noexcept nogil:
    """Share each set among its states in proportion to their frequencies, until these settle."""
    cdef double[64] counts
    cdef double pool, total = 0.0, change = 1.0
    cdef uint64_t states
    cdef Py_ssize_t place, state, n_rounds = 0
    cdef bint is_ambiguous = False
    for place in range(n_sets):
        total += totals[place]
        is_ambiguous |= totals[place] > 0 and count_bits(state_sets[place]) > 1
    while total > 0 and change > 1e-12 and n_rounds < (200 if is_ambiguous else 1):
        n_rounds += 1
        memset(counts, 0, n_states * sizeof(double))
        for place in range(n_sets):
            if totals[place] > 0:
                pool, states = 0.0, state_sets[place]
                while states:
                    pool += frequencies[lowest_bit(states)]
                    states &= states - 1
                states = state_sets[place]
                while states:
                    state = lowest_bit(states)
                    counts[state] += totals[place] * (frequencies[state] / pool)
                    states &= states - 1
        change = 0.0
        for state in range(n_states):
            change += fabs(counts[state] / total - frequencies[state])
            frequencies[state] = counts[state] / total


def weighted_means(const double[:, ::1] weights not None, flags):
    """The share of each row of weights that lies on the flagged patterns."""
    cdef const uint8_t[::1] flagged = flags.view(np.uint8)
    require(flagged.shape[0] == weights.shape[1], "flags and weights do not match")
    cdef double[::1] means = np.empty(weights.shape[0])
    cdef double total, part
    cdef Py_ssize_t row, pattern
    for row in range(weights.shape[0]):
        total = part = 0.0
        for pattern in range(weights.shape[1]):
            total += weights[row, pattern]
            part += weights[row, pattern] * flagged[pattern]
        means[row] = part / total if total > 0 else 0.0
    return means.base


def count_quartets(
    const uint8_t[:, ::1] states not None, const double[::1] weights not None,
    const Py_ssize_t[:, ::1] quartets not None, const int32_t[::1] columns not None,
    double[:, ::1] counts not None,
):
    """Add up the weights of each quartet of rows' patterns, in its row of `counts` or the only one.

    A pattern's key is its four state sets, the first highest, and `columns` maps keys to columns.
    """
    cdef Py_ssize_t n_patterns = states.shape[1], quartet, pattern, place
    require(
        quartets.shape[1] == 4 and weights.shape[0] == n_patterns and columns.shape[0] == 65536
        and counts.shape[0] in (1, quartets.shape[0]), "the arrays do not match")
    require(
        0 <= np.min(quartets) and np.max(quartets) < states.shape[0]
        and 0 <= np.min(columns) and np.max(columns) < counts.shape[1], "an index is out of range")
    cdef uint32_t[::1] keys = np.empty(n_patterns, np.uint32)
    cdef uint32_t* key = &keys[0]
    cdef const uint8_t* source
    cdef double* row
    with nogil:
        for quartet in range(quartets.shape[0]):
            memset(key, 0, n_patterns * sizeof(uint32_t))
            for place in range(4):
                source = &states[quartets[quartet, place], 0]
                for pattern in range(n_patterns):
                    key[pattern] = key[pattern] << 4 | source[pattern] & 15
            row = &counts[quartet if counts.shape[0] > 1 else 0, 0]
            for pattern in range(n_patterns):
                row[columns[key[pattern]]] += weights[pattern]


def least_constant_share(
    const uint8_t[:, :] states not None, uint8_t missing, const double[:] counts
):
    """The share of columns whose data are all one code: of those that have any data or, if it is
    less, of those that lack none. Without `counts`, a few hundred columns stand for all."""
    # Not a multiple of 3, which would take one codon position alone.
    cdef Py_ssize_t step = 1 if counts is not None else 1 + states.shape[1] // 512 * 3
    cdef Py_ssize_t column = 0, row
    cdef double n_all = 0.0, n_constant = 0.0, n_complete = 0.0, n_both = 0.0, weight
    cdef uint8_t lowest, highest, code
    cdef bint is_complete
    require(counts is None or counts.shape[0] == states.shape[1], "the counts do not match")
    while column < states.shape[1]:
        lowest, highest, is_complete = missing, 0, True
        for row in range(states.shape[0]):
            code = states[row, column] & missing
            lowest, highest = min(lowest, code), max(highest, 0 if code == missing else code)
            is_complete &= code != missing
        weight = 0.0 if lowest == missing else 1.0 if counts is None else counts[column]
        n_all += weight
        n_constant += weight if lowest == highest else 0.0
        n_complete += weight if is_complete else 0.0
        n_both += weight if is_complete and lowest == highest else 0.0
        column += step
    return min(
        n_constant / n_all if n_all else 1.0, n_both / n_complete if n_complete >= 20 else 1.0)
