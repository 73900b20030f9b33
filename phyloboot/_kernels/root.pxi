# Where the passes meet: pattern likelihoods, their weighted sum, and the start of the way down.
# Patterns come in runs that share the root's right slot, whose vectors then stay in registers.

cdef inline const Node* root_of(Workspace* w) noexcept nogil:
    return w.program.nodes + w.program.n_nodes - 1


cdef inline vec pass_share(Workspace* w, Py_ssize_t k, Py_ssize_t pattern) noexcept nogil:
    """The weight of pass k in a pattern's likelihood, on that pattern's scale."""
    if not w.program.rescaled:
        return w.pass_shares[k]
    cdef vec exponent = w.exponents[k * w.program.n_slots + root_of(w).first + pattern]
    return w.pass_shares[k] * power_of_two(
        larger(exponent - w.pattern_exponents[pattern], splat(-1000.0)))


cdef inline vec invariable_scale(Workspace* w, Py_ssize_t pattern) noexcept nogil:
    if not w.program.rescaled:
        return splat(1.0)
    return power_of_two(smaller(-w.pattern_exponents[pattern], splat(900.0)))


cdef void choose_scales(Workspace* w) noexcept nogil:
    """Each pattern takes the exponent of its likeliest category."""
    cdef const Node* root = root_of(w)
    cdef Py_ssize_t k, pattern
    cdef vec top
    for k in range(w.n_passes):
        rescale_up(w, root, k)
    for pattern in w.active[:w.n_active]:
        top = splat(-INFINITY)
        if w.has_invariable and w.program.shared_states[pattern]:
            top = splat(-900.0)  # so that the invariable term cannot overflow
        for k in range(w.n_passes):
            top = larger(top, w.exponents[k * w.program.n_slots + root.first + pattern])
        w.pattern_exponents[pattern] = group_largest(top) if w.spread > 1 else top


cdef inline void add_passes(Workspace* w, bint rescaled) noexcept nogil:
    cdef const Slot* slots = w.program.slots + root_of(w).first
    cdef const vec* messages
    cdef vec* values = w.pattern_values
    cdef vec[4] prior
    cdef vec value
    cdef Py_ssize_t k, pattern, right, i
    fill(prior, 4, 0.0)
    for pattern in w.active[:w.n_active]:
        values[pattern] = splat(0.0)
    for k in range(w.n_passes):
        messages, right = messages_of(w, k), -1
        for pattern in w.active[:w.n_active]:
            if slots[pattern].right != right:
                right = slots[pattern].right
                for i in range(4):
                    prior[i] = w.rates.frequencies[i] * messages[4 * right + i]
            value = dot(prior, messages + 4 * <Py_ssize_t>slots[pattern].left, 4)
            values[pattern] += value * (pass_share(w, k, pattern) if rescaled else w.pass_shares[k])


cdef vec sum_patterns(Workspace* w) noexcept nogil:
    """Return lnL. Leave each pattern's logarithm, and its weight over its likelihood."""
    cdef Py_ssize_t pattern
    cdef bint rescaled = w.program.rescaled
    cdef vec* values = w.pattern_values
    cdef vec* logs = w.pattern_logs
    cdef const vec* weights = w.weights
    cdef vec total = splat(0.0), excess = splat(0.0), term, updated
    cdef mask counts
    if rescaled:
        choose_scales(w)
        add_passes(w, True)
    else:
        add_passes(w, False)
    if w.spread > 1:
        for pattern in w.active[:w.n_active]:
            values[pattern] = group_sum(values[pattern])
    if w.has_invariable:
        for pattern in w.active[:w.n_active]:
            values[pattern] += w.p_invariable * invariable_scale(w, pattern) * w.set_frequencies[
                w.program.shared_states[pattern]]
    for pattern in w.active[:w.n_active]:
        term = choose(
            less(splat(1e-305), values[pattern]), logarithm(values[pattern]), splat(-INFINITY))
        if rescaled:
            term += w.pattern_exponents[pattern] * 0.6931471805599453
        logs[pattern] = term
        # A pattern of weight 0 may have likelihood 0.
        counts = less(splat(0.0), weights[pattern])
        values[pattern] = keep(counts, weights[pattern] / values[pattern])
        # A compensated sum: ties are judged in the 13th digit of up to millions of terms.
        # A pattern that only other lanes have changes no bit of it.
        term = keep(counts, weights[pattern] * term)
        updated = total + term
        excess += (updated - total) - term
        total = updated
    return larger(total - excess, splat(-INFINITY))


cdef inline void seed_outsides(Workspace* w, Py_ssize_t k, bint rescaled) noexcept nogil:
    cdef const Slot* slots = w.program.slots + root_of(w).first
    cdef const vec* messages = messages_of(w, k)
    cdef const vec* values = w.pattern_values
    cdef vec* outsides = w.outsides
    cdef const int32_t* place = w.active
    cdef const int32_t* end = w.active + w.n_active
    cdef vec share = w.pass_shares[k], factor
    cdef vec[4] right_message, right_outside
    cdef Py_ssize_t left, right, i
    while place < end:
        right = slots[place[0]].right
        for i in range(4):
            right_message[i], right_outside[i] = messages[4 * right + i], splat(0.0)
        while place < end and slots[place[0]].right == right:
            left = slots[place[0]].left
            factor = values[place[0]] * (pass_share(w, k, place[0]) if rescaled else share)
            for i in range(4):
                right_outside[i] += factor * messages[4 * left + i]
                outsides[4 * left + i] += factor * right_message[i]
            place += 1
        for i in range(4):
            outsides[4 * right + i] = right_outside[i]


cdef void start_down(Workspace* w, Py_ssize_t k, vec* frequency_slopes) noexcept nogil:
    """Set the outsides of the root's children, and add the root's part of the frequency slopes."""
    cdef const Node* child = w.program.nodes + root_of(w).left
    cdef Py_ssize_t entry
    if w.program.rescaled:
        seed_outsides(w, k, True)
    else:
        seed_outsides(w, k, False)
    if w.model.frequency_index >= 0:
        for entry in range(4 * <Py_ssize_t>child.first, 4 * <Py_ssize_t>child.end):
            frequency_slopes[entry & 3] += w.outsides[entry] * messages_of(w, k)[entry]


cdef vec invariable_slope(Workspace* w, vec* frequency_slopes) noexcept nogil:
    """Return the slope of lnL by the invariable share at fixed rates, and add to the frequencies'.

    The lanes of a spread problem are summed later, so each takes its fraction.
    """
    cdef vec total = splat(0.0), factor
    cdef Py_ssize_t pattern, states, i
    for pattern in w.active[:w.n_active]:
        states = w.program.shared_states[pattern]
        if states:
            factor = w.pattern_values[pattern] * invariable_scale(w, pattern) * (1.0 / w.spread)
            total += factor * w.set_frequencies[states]
            for i in range(4):
                frequency_slopes[i] += factor * w.p_invariable * w.indicators[states][i]
    return (total - w.n_sites * (1.0 / w.spread)) / (1.0 - w.p_invariable)
