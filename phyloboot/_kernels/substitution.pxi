# The reversible rate matrix: its eigensystem, its transition matrices, and the chain rule
# from those back to its parameters. Q[i][j] = exchange[i][j] frequency[j] / mean rate.

cdef int[6] PAIR_FIRST = [0, 0, 0, 1, 1, 2]
cdef int[6] PAIR_SECOND = [1, 2, 3, 2, 3, 3]
cdef enum:
    A, C, G, T
cdef enum:
    AC, AG, AT, CG, CT, GT
    JACOBI_SWEEPS = 4  # convergence is quadratic: enough for double precision at 3 x 3


cdef inline vec rate_weight(Workspace* w, const vec* point, Py_ssize_t rate_class) noexcept nogil:
    if w.model.rate_index < 0:
        return splat(w.model.rate_weights[rate_class])
    return point[w.model.rate_index + rate_class]


cdef void set_rate_matrix(Workspace* w, const vec* point) noexcept nogil:
    cdef const Substitution* model = w.model
    cdef RateMatrix* q = &w.rates
    cdef vec* pi = q.frequencies
    cdef vec[6] flows
    cdef Py_ssize_t i, pair
    if model.frequency_index >= 0:
        for i in range(4):
            pi[i] = point[model.frequency_index + model.frequency_classes[i]]
        q.frequency_total = pi[A] + pi[C] + pi[G] + pi[T]
        for i in range(4):
            pi[i] = pi[i] / q.frequency_total
    if w.has_invariable:
        for i in range(N_STATE_SETS):
            w.set_frequencies[i] = dot(w.indicators[i], pi, 4)
    if w.equal_input:
        q.eigenvalues[1] = splat(-0.5) / (
            pi[A] * (pi[C] + pi[G] + pi[T]) + pi[C] * (pi[G] + pi[T]) + pi[G] * pi[T])
        return
    for pair in range(6):
        q.exchange[pair] = rate_weight(w, point, model.rate_classes[pair])
    if model.f84:
        q.exchange[AG] = q.exchange[0] + q.exchange[AG] / (pi[A] + pi[G])
        q.exchange[CT] = q.exchange[0] + q.exchange[CT] / (pi[C] + pi[T])
    q.mean_rate = splat(0.0)
    for pair in range(6):
        flows[pair] = q.exchange[pair] * pi[PAIR_FIRST[pair]] * pi[PAIR_SECOND[pair]]
        q.mean_rate = q.mean_rate + 2.0 * flows[pair]
    diagonalize(q, flows, not (
        model.rate_classes[AC] == model.rate_classes[AT] == model.rate_classes[CG]
        == model.rate_classes[GT]))


cdef void diagonalize(RateMatrix* q, const vec* flows, bint unequal_transversions) noexcept nogil:
    """Start from the eigenvectors of TN93 and its submodels; only richer ones rotate them."""
    cdef const vec* pi = q.frequencies
    cdef vec purines = pi[A] + pi[G], pyrimidines = pi[C] + pi[T]
    cdef vec[4][4] form
    cdef vec[4] gaps
    cdef vec norm, gap
    cdef Py_ssize_t i, k, m, pair
    fill(q.right[0], 4, 1.0)
    norm = splat(1.0) / square_root(purines * pyrimidines)
    q.right[1][A] = q.right[1][G] = pyrimidines * norm
    q.right[1][C] = q.right[1][T] = -purines * norm
    norm = splat(1.0) / square_root(pi[A] * pi[G] * purines)
    q.right[2][A], q.right[2][G] = pi[G] * norm, -pi[A] * norm
    q.right[2][C] = q.right[2][T] = splat(0.0)
    norm = splat(1.0) / square_root(pi[C] * pi[T] * pyrimidines)
    q.right[3][C], q.right[3][T] = pi[T] * norm, -pi[C] * norm
    q.right[3][A] = q.right[3][G] = splat(0.0)

    fill(form[0], 16, 0.0)
    for pair in range(6):
        for k in range(1, 4):
            gaps[k] = q.right[k][PAIR_FIRST[pair]] - q.right[k][PAIR_SECOND[pair]]
        for k in range(1, 4):
            for m in range(1, 4):
                form[k][m] = form[k][m] - flows[pair] * (gaps[k] * gaps[m])
    if unequal_transversions:
        for i in range(JACOBI_SWEEPS):
            rotate(q, form, 1, 2, 3)
            rotate(q, form, 1, 3, 2)
            rotate(q, form, 2, 3, 1)

    norm = splat(1.0) / q.mean_rate
    for k in range(4):
        q.eigenvalues[k] = smaller(form[k][k] * norm, splat(0.0))
        for i in range(4):
            q.left[k][i] = q.right[k][i] * pi[i]
        for m in range(k):
            gap = q.eigenvalues[k] - q.eigenvalues[m]
            q.inverse_gaps[k][m] = keep(less(splat(1e-7), magnitude(gap)), splat(1.0) / gap)
            q.inverse_gaps[m][k] = -q.inverse_gaps[k][m]


cdef inline void rotate(RateMatrix* q, vec[4][4] form, int j, int k, int other) noexcept nogil:
    """One Jacobi rotation, which clears form[j][k]."""
    cdef vec off = form[j][k], half_gap = 0.5 * (form[k][k] - form[j][j])
    cdef vec radius = square_root(half_gap * half_gap + off * off) + 1e-150
    cdef vec tangent = off / (half_gap + choose(less(half_gap, splat(0.0)), -radius, radius))
    cdef vec cosine = splat(1.0) / square_root(1.0 + tangent * tangent)
    cdef vec sine = tangent * cosine
    cdef vec a = form[j][other], b = form[k][other]
    cdef int i
    form[j][j] = form[j][j] - tangent * off
    form[k][k] = form[k][k] + tangent * off
    form[j][k] = form[k][j] = splat(0.0)
    form[j][other] = form[other][j] = cosine * a - sine * b
    form[k][other] = form[other][k] = sine * a + cosine * b
    for i in range(4):
        a, b = q.right[j][i], q.right[k][i]
        q.right[j][i] = cosine * a - sine * b
        q.right[k][i] = sine * a + cosine * b


cdef inline void set_transition(Workspace* w, Transition* transition, vec time) noexcept nogil:
    """P = I + sum of (exp(eigenvalue time) - 1) right left', which is exact near time 0."""
    cdef RateMatrix* q = &w.rates
    cdef vec[4] scaled
    cdef vec entry
    cdef int i, j, k
    transition.time = time
    transition.decay[1] = exponential_minus_one(q.eigenvalues[1] * time)
    if w.equal_input:
        return
    for k in range(2, 4):
        transition.decay[k] = exponential_minus_one(q.eigenvalues[k] * time)
    for i in range(4):
        for k in range(1, 4):
            scaled[k] = transition.decay[k] * q.right[k][i]
        for j in range(4):
            entry = scaled[1] * q.left[1][j] + scaled[2] * q.left[2][j] + scaled[3] * q.left[3][j]
            transition.matrix[4 * i + j] = larger(entry + 1.0 if i == j else entry, splat(0.0))


cdef inline vec absorb_products(
    Workspace* w, const Transition* transition, const vec* products
) noexcept nogil:
    """Return the slope of lnL by a branch's time, and add the branch to `rates.slopes`.

    products[4 i + j] is the sum over slots of outside[i] below[j].
    """
    cdef RateMatrix* q = &w.rates
    cdef bint matrix_is_free = w.model.rate_index >= 0 or w.model.frequency_index >= 0
    cdef vec[4] half
    cdef vec slope = splat(0.0), entry, divided
    cdef int i, k, m
    for m in range(1, 4):
        for i in range(4):
            half[i] = dot(products + 4 * i, q.left[m], 4)
        entry = dot(half, q.left[m], 4) * (transition.decay[m] + 1.0)
        slope = slope + q.eigenvalues[m] * entry
        if not matrix_is_free:
            continue
        q.slopes[m][m] = q.slopes[m][m] + transition.time * entry
        # Rows of Q sum to 0 whatever the parameters, so m = 0 adds nothing.
        for k in range(4):
            if k != m:
                divided = choose(
                    differs(q.inverse_gaps[k][m], splat(0.0)),
                    (transition.decay[k] - transition.decay[m]) * q.inverse_gaps[k][m],
                    transition.time * (1.0 + 0.5 * (transition.decay[k] + transition.decay[m])))
                q.slopes[k][m] = q.slopes[k][m] + divided * dot(half, q.left[k], 4)
    return slope


cdef void rate_matrix_gradient(
    Workspace* w, const vec* point, vec* frequency_slopes, vec* gradient
) noexcept nogil:
    """Turn `rates.slopes` into the gradient by rate and frequency weights.

    `frequency_slopes` arrives with what the root and the invariable sites contribute.
    """
    cdef const Substitution* model = w.model
    cdef RateMatrix* q = &w.rates
    cdef const vec* pi = q.frequencies
    cdef vec[4][4] by_entry
    cdef vec[4] half
    cdef vec[6] forward, backward, by_exchange
    cdef vec inverse_rate = splat(1.0) / q.mean_rate, stretch = splat(0.0), pool, shift
    cdef Py_ssize_t i, j, k, m, pair
    for i in range(4):
        for m in range(1, 4):
            half[m] = splat(0.0)
            for k in range(4):
                half[m] = half[m] + q.left[k][i] * q.slopes[k][m]
        for j in range(4):
            by_entry[i][j] = (
                half[1] * q.right[1][j] + half[2] * q.right[2][j] + half[3] * q.right[3][j])
    for pair in range(6):
        i, j = PAIR_FIRST[pair], PAIR_SECOND[pair]
        forward[pair] = (by_entry[i][j] - by_entry[i][i]) * inverse_rate
        backward[pair] = (by_entry[j][i] - by_entry[j][j]) * inverse_rate
        by_exchange[pair] = forward[pair] * pi[j] + backward[pair] * pi[i]
        stretch = stretch + by_exchange[pair] * q.exchange[pair]
    # Whatever raises the mean rate shrinks the whole matrix.
    stretch = 2.0 * stretch * inverse_rate
    for pair in range(6):
        i, j = PAIR_FIRST[pair], PAIR_SECOND[pair]
        by_exchange[pair] = by_exchange[pair] - stretch * pi[i] * pi[j]
        frequency_slopes[j] += q.exchange[pair] * (forward[pair] - stretch * pi[i])
        frequency_slopes[i] += q.exchange[pair] * (backward[pair] - stretch * pi[j])
        if model.f84 and (pair == AG or pair == CT):
            if model.rate_index >= 0:
                gradient[model.rate_index] += by_exchange[pair]
            pool = pi[i] + pi[j]
            by_exchange[pair] = by_exchange[pair] / pool
            shift = by_exchange[pair] * rate_weight(w, point, 1) / pool
            frequency_slopes[i] -= shift
            frequency_slopes[j] -= shift
        if model.rate_index >= 0:
            gradient[model.rate_index + model.rate_classes[pair]] += by_exchange[pair]
    if model.frequency_index >= 0:
        shift = dot(frequency_slopes, pi, 4)
        for i in range(4):
            gradient[model.frequency_index + model.frequency_classes[i]] += (
                (frequency_slopes[i] - shift) / q.frequency_total)
