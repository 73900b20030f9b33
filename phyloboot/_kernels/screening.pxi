# The three loops over patterns that a search spends its time in.

cdef inline void set_pass(
    Graph* g, Transition* transition, Py_ssize_t first, double length
) noexcept nogil:
    """The engine's transition, with a category in each lane."""
    cdef vec rates = splat(0.0)
    cdef Py_ssize_t lane
    for lane in range(min(<Py_ssize_t>LANES, g.n_categories - first)):
        lanes(&rates)[lane] = g.rates[first + lane]
    set_transition(g.w, transition, rates * length)


cdef inline fvec entry_of(const Side* side, Py_ssize_t k, Py_ssize_t base) noexcept nogil:
    return side.first[k * side.category_step + base] * side.second[k * side.category_step + base]


cdef inline fvec weigh(const fvec* factors, const fvec* values) noexcept nogil:
    return (
        factors[0] * values[0] + factors[1] * values[1] + factors[2] * values[2]
        + factors[3] * values[3])


cdef void send(Graph* g, Side side, double length, Message* message) noexcept nogil:
    cdef Py_ssize_t n_categories = g.n_categories, block, k, i
    cdef Transition transition
    cdef const fvec* matrix
    cdef fvec* out = message.values
    cdef fvec[4] below
    cdef fvec top, shift
    cdef vec scale = splat(0.0)
    for k in range(n_categories):
        if k % LANES == 0:
            set_pass(g, &transition, k, length)
        for i in range(16):
            g.matrices[16 * k + i] = single(lanes(&transition.matrix[i])[k % LANES])
    for block in range(g.n_blocks):
        top = single(1e-36)
        for k in range(n_categories):
            matrix = g.matrices + 16 * k
            for i in range(4):
                below[i] = entry_of(&side, k, i)
            for i in range(4):
                out[4 * k + i] = weigh(matrix + 4 * i, below)
            top += (below[0] + below[1]) + (below[2] + below[3])
        if any_below(top, 1e-5):
            shift = single_exponent(top)
            scale += widened(shift * g.weights[block])
            shift = single_power_of_two(-shift)
            for i in range(4 * n_categories):
                out[i] *= shift
        side.first += side.block_step
        side.second += side.block_step
        out += 4 * n_categories
    message.log_scale = side.log_scale + 0.6931471805599453 * total_of(scale)


cdef double meet(
    const Graph* g, const Message* one, const Message* two, const Message* three
) noexcept nogil:
    """The log-likelihood of the tree in which three messages meet at a node."""
    cdef Py_ssize_t block, k, i, at = 0
    cdef fvec[4] sums
    cdef fvec value, exponent, s, z
    cdef vec total = splat(0.0)
    for block in range(g.n_blocks):
        for i in range(4):
            sums[i] = single(1e-37)
        for k in range(g.n_categories):
            for i in range(4):
                sums[i] += (one.values[at + i] * two.values[at + i]) * (
                    three.values[at + i] * g.priors[4 * k + i])
            at += 4
        value = (sums[0] + sums[1]) + (sums[2] + sums[3])
        exponent = single_exponent(value * single(1.41421356))
        s = (value - single_power_of_two(exponent)) / (value + single_power_of_two(exponent))
        z = s * s
        value = exponent * single(0.69314718) + s * (
            single(2) + z * (single(2.0 / 3) + z * (single(0.4) + z * single(0.293))))
        total += widened(value * g.weights[block])
    return total_of(total) + one.log_scale + two.log_scale + three.log_scale


cdef void tabulate_branch(Graph* g, Side near, Side far) noexcept nogil:
    """Each pattern's likelihood is table[0] + the sum of table[j] (exp(eigenvalue rate t) - 1)."""
    cdef Py_ssize_t block, k, i, m
    cdef fvec[4][4] left
    cdef fvec[4] a, b
    cdef fvec at_zero
    cdef fvec* row = g.table
    for m in range(1, 4):
        for i in range(4):
            left[m][i] = single(lanes(&g.w.rates.left[m][i])[0])
    for block in range(g.n_blocks):
        at_zero = single(1e-37)
        for k in range(g.n_categories):
            for i in range(4):
                a[i], b[i] = entry_of(&near, k, i), entry_of(&far, k, i)
            at_zero += (
                (a[0] * b[0] * g.priors[4 * k] + a[1] * b[1] * g.priors[4 * k + 1])
                + (a[2] * b[2] * g.priors[4 * k + 2] + a[3] * b[3] * g.priors[4 * k + 3]))
            for m in range(1, 4):
                row[3 * k + m] = weigh(left[m], a) * weigh(left[m], b)
        row[0] = at_zero
        row += 3 * g.n_categories + 1
        near.first += near.block_step
        near.second += near.block_step
        far.first += far.block_step
        far.second += far.block_step


cdef void branch_slopes(Graph* g, double length, double* slope, double* bend) noexcept nogil:
    """The first two derivatives of lnL by the tabulated branch's length."""
    cdef Py_ssize_t block, k, m, j
    cdef fvec* factors = g.matrices
    cdef const fvec* row = g.table
    cdef Transition transition
    cdef double speed, decay, share
    cdef fvec value, first, second, slopes = single(0), bends = single(0)
    for k in range(g.n_categories):
        if k % LANES == 0:
            set_pass(g, &transition, k, length)
        share = g.shares[k]
        for m in range(1, 4):
            speed = lanes(&g.w.rates.eigenvalues[m])[0] * g.rates[k]
            decay, j = lanes(&transition.decay[m])[k % LANES], 9 * k + 3 * (m - 1)
            factors[j] = single(share * decay)
            factors[j + 1] = single(share * speed * (decay + 1))
            factors[j + 2] = single(share * speed * speed * (decay + 1))
    for block in range(g.n_blocks):
        value, first, second = row[0], single(0), single(0)
        for k in range(g.n_categories):
            j = 9 * k
            value += row[1] * factors[j] + row[2] * factors[j + 3] + row[3] * factors[j + 6]
            first += row[1] * factors[j + 1] + row[2] * factors[j + 4] + row[3] * factors[j + 7]
            second += row[1] * factors[j + 2] + row[2] * factors[j + 5] + row[3] * factors[j + 8]
            row += 3
        row += 1
        value = single(1) / value
        first *= value
        slopes += first * g.weights[block]
        bends += (second * value - first * first) * g.weights[block]
    slope[0], bend[0] = total_of(widened(slopes)), total_of(widened(bends))


cdef double tune_branch(Graph* g, Side near, Side far, double* length) noexcept nogil:
    """Improve one length by a few Newton steps, and return roughly what that gained."""
    cdef double slope, bend, proposed, step_gain, gain = 0.0
    cdef int _
    tabulate_branch(g, near, far)
    for _ in range(8):
        branch_slopes(g, length[0], &slope, &bend)
        if not bend < 0:
            proposed = length[0] * 3 + 1e-3 if slope > 0 else length[0] / 3
        elif slope > 0:
            proposed = min(length[0] - slope / bend, 3 * length[0] + 0.05)
        else:
            # Downwards, the top of k ln t - n t with these derivatives, which cannot pass 0.
            proposed = length[0] * bend * length[0] / (bend * length[0] + slope)
        proposed = min(max(proposed, SHORTEST), LONGEST)
        step_gain = 0.5 * slope * (proposed - length[0])
        if not step_gain > 0:
            break
        gain += step_gain
        length[0] = proposed
        if step_gain < 0.01:
            break
    return gain
