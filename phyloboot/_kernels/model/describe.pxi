# The model layer's results as plain numbers, so that Python need not work them out again.

cdef int describe_model(
    const Substitution* given, const double* frequencies, double* matrices, double* classes
) except -1 nogil:
    """For a model without free values: each Q, and each site class's weight, rate and matrix."""
    cdef Arena arena = Arena(NULL, NULL, 0)
    cdef Model model
    cdef Py_ssize_t n = given.n_states, k
    open_model(&model, given, &arena)
    allocate(&arena, arena.size)
    open_model(&model, given, &arena)
    for k in range(given.n_matrices):
        set_frequencies(model.matrix, given, NULL, frequencies + k * n)
        set_exchange(model.matrix, given, NULL)
        write_rate_matrix(model.matrix, n, matrices + k * n * n)
    set_site_classes(model.classes, given, NULL)
    for k in range(given.n_site_classes):
        classes[3 * k], classes[3 * k + 1] = model.classes[k].weight, model.classes[k].rate
        classes[3 * k + 2] = matrix_of_class(given, k)
    free(arena.allocation)
    return 0


cdef void write_rate_matrix(const RateMatrix* q, Py_ssize_t n, double* matrix) noexcept nogil:
    cdef const double* pi = &q.frequencies[0]
    cdef Py_ssize_t i, j, pair = 0
    memset(matrix, 0, n * n * sizeof(double))
    for i in range(n):
        for j in range(i + 1, n):
            if pi[i] > 0 and pi[j] > 0:
                matrix[i * n + j] = q.exchange[pair] * pi[j] / q.mean_rate
                matrix[j * n + i] = q.exchange[pair] * pi[i] / q.mean_rate
            matrix[i * n + i] -= matrix[i * n + j]
            matrix[j * n + j] -= matrix[j * n + i]
            pair += 1
        pair += STATES - n
