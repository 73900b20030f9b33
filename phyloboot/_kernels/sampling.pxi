# Multinomial draws over patterns.

cdef enum:
    SITES_PER_BINOMIAL = 12  # a binomial variate costs about as much as this many single sites


cdef bitgen_t* generator_of(bit_generator) except NULL:
    return <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")


def draw_counts(bit_generator, const double[:, ::1] weights not None, int64_t n_sites, Py_ssize_t n_draws):
    """For each row of weights, `n_draws` multinomial samples of `n_sites`: (rows x draws, patterns)."""
    cdef Py_ssize_t n_patterns = weights.shape[1], row, draw, pattern
    require(n_patterns > 0 and n_sites >= 0 and n_draws >= 0, "bad size of a sample")
    cdef bitgen_t* generator = generator_of(bit_generator)
    result = np.zeros((weights.shape[0] * n_draws, n_patterns))
    cdef double[:, ::1] counts = result
    cdef double[::1] probabilities = np.empty(n_patterns)
    cdef int64_t[::1] drawn = np.empty(n_patterns, np.int64)
    cdef binomial_t binomial
    cdef double total
    binomial.has_binomial = 0
    with nogil:
        for row in range(weights.shape[0]):
            total = 0
            for pattern in range(n_patterns):
                total += weights[row, pattern]
            for pattern in range(n_patterns):
                probabilities[pattern] = weights[row, pattern] / total
            for draw in range(row * n_draws, (row + 1) * n_draws):
                memset(&drawn[0], 0, n_patterns * sizeof(int64_t))
                random_multinomial(generator, n_sites, &drawn[0], &probabilities[0], n_patterns, &binomial)
                for pattern in range(n_patterns):
                    counts[draw, pattern] = drawn[pattern]
    return result
