# The reversible rate matrix: its eigensystem, its transition matrices, and the chain rule
# from those back to its parameters. Q[i][j] = exchange[i][j] frequency[j] / mean rate.

cdef enum:
    A, C, G, T
cdef enum:
    AC, AG, AT, CG, CT, GT

cdef extern from *:
    # An engine may have more states than the model. The others are this rare, and no tip has them.
    const double SPARE_FREQUENCY "1e-13"


cdef struct RateMatrix:
    vec[STATES] frequencies
    vec[STATES] eigenvalues  # the first is 0
    vec[STATES][STATES] right  # [k][state]: eigenvectors, orthonormal under the frequencies
    vec[STATES][STATES] left  # [k][state]: right * frequencies
    vec[STATES][STATES] left_by_state  # [state][k], skewed
    vec[STATES][STATES] flows  # frequency[i] Q[i][j], skewed; only for more than four states
    vec[STATES][STATES] inverse_gaps  # 1 / (eigenvalue k - eigenvalue m), or 0 where they coincide
    vec[STATES][STATES] coincide  # 1 where they do, and else 0
    vec[STATES][STATES] slopes  # of lnL by the rate matrix, in its eigenbasis
    vec[STATES] frequency_slopes  # by the frequencies, where they do not act through the matrix
    vec[PAIRS] exchange
    vec frequency_total, mean_rate
    bint is_free  # it has parameters
    bint equal_input  # JC or F81: a step along a branch needs only eigenvalue 1, and no matrix


cdef struct Transition:
    vec[STATES][STATES] columns  # [to][from], skewed
    vec[STATES] decay  # exp(eigenvalue * time) - 1


cdef inline vec rate_weight(
    const Substitution* given, const vec* values, Py_ssize_t rate_class
) noexcept nogil:
    if given.rate_index < 0:
        return splat(given.rate_weights[rate_class])
    return values[given.rate_index + rate_class]


cdef inline void set_frequencies(
    RateMatrix* q, const Substitution* given, const vec* values, const vec* counted
) noexcept nogil:
    cdef Py_ssize_t n_states = given.n_states, i
    fill(q.frequencies, STATES, SPARE_FREQUENCY)
    if given.frequency_index < 0:
        for i in range(n_states):
            q.frequencies[i] = counted[i]
        return
    q.frequency_total = splat(0.0)
    for i in range(n_states):
        q.frequencies[i] = values[given.frequency_index + given.frequency_classes[i]]
        q.frequency_total += q.frequencies[i]
    for i in range(n_states):
        q.frequencies[i] = q.frequencies[i] / q.frequency_total


cdef inline void set_exchange(
    RateMatrix* q, const Substitution* given, const vec* values
) noexcept nogil:
    """And the mean rate."""
    cdef const vec* pi = q.frequencies
    cdef vec flow = splat(0.0)
    cdef int i, j, pair = 0
    for i in range(PAIRS):
        q.exchange[i] = rate_weight(given, values, given.rate_classes[i])
    if given.f84:
        q.exchange[AG] = q.exchange[AC] + q.exchange[AG] / larger(pi[A] + pi[G], splat(1e-200))
        q.exchange[CT] = q.exchange[AC] + q.exchange[CT] / larger(pi[C] + pi[T], splat(1e-200))
    for i in range(STATES):
        for j in range(i + 1, STATES):
            flow += q.exchange[pair] * pi[i] * pi[j]
            pair += 1
    q.mean_rate = 2.0 * flow


cdef void set_rate_matrix(
    RateMatrix* q, const Substitution* given, const vec* values, const vec* counted
) noexcept nogil:
    """`values` are the model's free ones, and `counted` the frequencies unless they are free."""
    cdef const int32_t* classes = given.rate_classes
    cdef vec differing = splat(0.0), rest = splat(0.0)
    cdef int i
    set_frequencies(q, given, values, counted)
    if q.equal_input:
        for i in range(STATES):
            differing += q.frequencies[i] * rest
            rest += q.frequencies[i]
        q.eigenvalues[1] = splat(-0.5) / differing
        return
    set_exchange(q, given, values)
    # Jacobi's method converges quadratically: these sweeps are enough for double precision.
    if STATES != 4:
        diagonalize(q, 20)
    elif classes[AC] == classes[AT] == classes[CG] == classes[GT]:
        diagonalize(q, 0)
    else:
        diagonalize(q, 4)


cdef inline void set_contrast(RateMatrix* q, int k, uint64_t one, uint64_t other) noexcept nogil:
    """Make vector k the contrast between two sets of states."""
    cdef vec one_share = splat(0.0), other_share = splat(0.0)
    cdef int i
    for i in range(STATES):
        if one >> i & 1:
            one_share += q.frequencies[i]
        elif other >> i & 1:
            other_share += q.frequencies[i]
    cdef vec norm = splat(1.0) / square_root(one_share * other_share * (one_share + other_share))
    for i in range(STATES):
        q.right[k][i] = splat(0.0)
        if one >> i & 1:
            q.right[k][i] = other_share * norm
        elif other >> i & 1:
            q.right[k][i] = -one_share * norm


cdef void diagonalize(RateMatrix* q, int n_sweeps) noexcept nogil:
    """Start from orthonormal contrasts, and rotate them until they are eigenvectors."""
    cdef const vec* pi = q.frequencies
    cdef vec[STATES][STATES] form  # the matrix in the basis so far, times the mean rate
    cdef vec[STATES] gaps
    cdef vec flow, gap
    cdef mask apart
    cdef int i, j, k, m, pair = 0
    fill(q.right[0], STATES, 1.0)
    if STATES == 4:  # these are the eigenvectors of TN93 and its submodels already
        set_contrast(q, 1, 1 << A | 1 << G, 1 << C | 1 << T)
        set_contrast(q, 2, 1 << A, 1 << G)
        set_contrast(q, 3, 1 << C, 1 << T)
    else:
        for k in range(1, STATES):
            set_contrast(q, k, (<uint64_t>1 << k) - 1, <uint64_t>1 << k)

    for k in range(STATES):
        fill(form[k], STATES, 0.0)
        q.flows[skewed(k, k)][k] = splat(0.0)
    for i in range(STATES):
        for j in range(i + 1, STATES):
            flow = q.exchange[pair] * pi[i] * pi[j]
            pair += 1
            for k in range(STATES):
                gaps[k] = q.right[k][i] - q.right[k][j]
            for k in range(1, STATES):
                for m in range(1 // STRIP, STRIPS):
                    strips(form[k])[m] -= (strips(gaps)[m] * gaps[k]) * flow
            if STATES > 4:
                q.flows[skewed(i, j)][j] = q.flows[skewed(j, i)][i] = flow / q.mean_rate
                q.flows[skewed(i, i)][i] -= flow / q.mean_rate
                q.flows[skewed(j, j)][j] -= flow / q.mean_rate
    for i in range(n_sweeps):
        for j in range(1, STATES):
            for k in range(j + 1, STATES):
                # Most entries are soon too small to matter, and a large matrix has many.
                if STATES == 4 or lane_bits(less(1e-17 * q.mean_rate, magnitude(form[j][k]))):
                    rotate(q, form, j, k)

    cdef vec norm = splat(1.0) / q.mean_rate
    for k in range(STATES):
        q.eigenvalues[k] = smaller(form[k][k] * norm, splat(0.0))
        for i in range(STATES):
            q.left[k][i] = q.left_by_state[skewed(i, k)][k] = q.right[k][i] * pi[i]
        q.coincide[k][k] = splat(1.0)
        for m in range(k):
            gap = q.eigenvalues[k] - q.eigenvalues[m]
            apart = less(splat(1e-7), magnitude(gap))
            q.inverse_gaps[k][m] = keep(apart, splat(1.0) / gap)
            q.inverse_gaps[m][k] = -q.inverse_gaps[k][m]
            q.coincide[k][m] = q.coincide[m][k] = keep(~apart, splat(1.0))


cdef inline void rotate(RateMatrix* q, vec[STATES][STATES] form, int j, int k) noexcept nogil:
    """One Jacobi rotation, which clears form[j][k]."""
    cdef vec off = form[j][k], half_gap = 0.5 * (form[k][k] - form[j][j])
    cdef vec radius = square_root(half_gap * half_gap + off * off) + 1e-150
    cdef vec tangent = off / (half_gap + choose(less(half_gap, splat(0.0)), -radius, radius))
    cdef vec cosine = splat(1.0) / square_root(1.0 + tangent * tangent)
    cdef vec sine = tangent * cosine
    cdef strip a, b
    cdef int i
    cdef vec own_j = form[j][j] - tangent * off, own_k = form[k][k] + tangent * off
    for i in range(1 // STRIP, STRIPS):  # whole strips, of which the crossings are mended below
        a, b = strips(form[j])[i], strips(form[k])[i]
        strips(form[j])[i] = a * cosine - b * sine
        strips(form[k])[i] = a * sine + b * cosine
    form[j][j], form[k][k] = own_j, own_k
    form[j][k] = form[k][j] = splat(0.0)
    for i in range(1, STATES):
        form[i][j], form[i][k] = form[j][i], form[k][i]
    for i in range(STRIPS):
        a, b = strips(q.right[j])[i], strips(q.right[k])[i]
        strips(q.right[j])[i] = a * cosine - b * sine
        strips(q.right[k])[i] = a * sine + b * cosine


cdef inline void set_decay(const RateMatrix* q, vec time, vec* decay) noexcept nogil:
    cdef int i
    for i in range(1 // STRIP, STRIPS):  # a strip of eigenvalue 0 alone needs no work
        strips(decay)[i] = exponentials_minus_one(strips(q.eigenvalues)[i] * time)


cdef inline void set_transition(
    const RateMatrix* q, vec time, Transition* transition
) noexcept nogil:
    """P = I + sum of (exp(eigenvalue time) - 1) right left', which is exact near time 0."""
    cdef strip[STATES][STRIPS] scaled
    cdef strip[STRIPS] entries
    cdef strip factor
    cdef int place, turn, i, k
    if LANES > 1 and q.equal_input:
        transition.decay[1] = first_of(exponentials_minus_one(repeated(q.eigenvalues[1] * time)))
        return
    set_decay(q, time, transition.decay)
    for k in range(1, STATES):
        for i in range(STRIPS):
            scaled[k][i] = strips(q.left[k])[i] * transition.decay[k]
    for place in range(STRIPS):
        for turn in range(STRIP):
            factor = exchanged(scaled[1][place], turn)
            for i in range(STRIPS):
                entries[i] = strips(q.right[1])[i] * factor
            for k in range(2, STATES):
                factor = exchanged(scaled[k][place], turn)
                for i in range(STRIPS):
                    entries[i] += strips(q.right[k])[i] * factor
            for i in range(STRIPS):
                strips(transition.columns[place * STRIP + turn])[i] = strip_larger(
                    entries[i] + 1.0 if i == place and turn == 0 else entries[i],  # the diagonal
                    strip_of(0.0))


cdef inline vec absorb_products(
    RateMatrix* q, const Transition* transition, vec time, const strip* products
) noexcept nogil:
    """Return the slope of lnL by a branch's time, and add the branch to `q.slopes`.

    products[i][j] is the sum over slots of outside[i] below[j], and is skewed.
    """
    cdef const vec* decay = &transition.decay[0]
    cdef strip[STRIPS] half, whole
    cdef strip others, divided
    cdef vec slope = splat(0.0)
    cdef int k, m
    for k in range(STATES):
        if k == 0 and not q.is_free:
            continue
        combination(strips(q.left[k]), products, half)
        if k:
            slope += q.eigenvalues[k] * (decay[k] + 1.0) * over_states(half, strips(q.left[k]))
        if not q.is_free:
            continue
        combination(half, <strip*>q.left_by_state, whole)
        # Rows of Q sum to 0 whatever the parameters, so column 0 of the slopes is never used.
        for m in range(1 // STRIP, STRIPS):
            others = strips(decay)[m]
            divided = (decay[k] - others) * strips(q.inverse_gaps[k])[m] + (
                time * (1.0 + 0.5 * (decay[k] + others)) * strips(q.coincide[k])[m])
            strips(q.slopes[k])[m] += divided * whole[m]
    return slope


cdef void rate_matrix_gradient(
    RateMatrix* q, const Substitution* given, const vec* values, vec* gradient
) noexcept nogil:
    """Turn `q.slopes` and `q.frequency_slopes` into the gradient by rate and frequency weights."""
    cdef const vec* pi = q.frequencies
    cdef vec* by_frequency = q.frequency_slopes
    cdef vec[STATES][STATES] by_entry
    cdef vec[STATES] half
    cdef vec[PAIRS] forward, backward
    cdef vec inverse_rate = splat(1.0) / q.mean_rate, stretch = splat(0.0), by_exchange, pool, shift
    cdef int i, j, k, m, pair = 0
    for i in range(STATES):
        for m in range(1, STATES):
            half[m] = splat(0.0)
            for k in range(STATES):
                half[m] += q.left[k][i] * q.slopes[k][m]
        for j in range(STATES):
            by_entry[i][j] = half[1] * q.right[1][j]
            for m in range(2, STATES):
                by_entry[i][j] += half[m] * q.right[m][j]
    for i in range(STATES):
        for j in range(i + 1, STATES):
            forward[pair] = (by_entry[i][j] - by_entry[i][i]) * inverse_rate
            backward[pair] = (by_entry[j][i] - by_entry[j][j]) * inverse_rate
            stretch += (forward[pair] * pi[j] + backward[pair] * pi[i]) * q.exchange[pair]
            pair += 1
    # Whatever raises the mean rate shrinks the whole matrix.
    stretch, pair = 2.0 * stretch * inverse_rate, 0
    for i in range(STATES):
        for j in range(i + 1, STATES):
            by_exchange = forward[pair] * pi[j] + backward[pair] * pi[i] - stretch * pi[i] * pi[j]
            by_frequency[j] += q.exchange[pair] * (forward[pair] - stretch * pi[i])
            by_frequency[i] += q.exchange[pair] * (backward[pair] - stretch * pi[j])
            if given.f84 and (pair == AG or pair == CT):
                if given.rate_index >= 0:
                    gradient[given.rate_index] += by_exchange
                pool = pi[i] + pi[j]
                by_exchange = by_exchange / pool
                shift = by_exchange * rate_weight(given, values, 1) / pool
                by_frequency[i] -= shift
                by_frequency[j] -= shift
            if given.rate_index >= 0:
                gradient[given.rate_index + given.rate_classes[pair]] += by_exchange
            pair += 1
    if given.frequency_index >= 0:
        shift = dot(by_frequency, pi, STATES)
        for i in range(given.n_states):
            gradient[given.frequency_index + given.frequency_classes[i]] += (
                (by_frequency[i] - shift) / q.frequency_total)
