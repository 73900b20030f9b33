# Where the site classes meet: pattern likelihoods, their weighted sum, and the start of the way
# down. Patterns come in runs that share the root's right slot, whose message stays in registers.
# An invariable class needs no pruning: it gives a pattern the frequency of the states that all
# tips share.

cdef inline const Node* root_of(PartFit* fit) noexcept nogil:
    return fit.program.nodes + fit.program.n_nodes - 1


cdef inline vec class_share(PartFit* fit, Py_ssize_t k, Py_ssize_t pattern) noexcept nogil:
    """The weight of class k in a pattern's likelihood, on that pattern's scale."""
    cdef vec exponent = exponents_of(fit, k)[root_of(fit).first + pattern]
    return fit.model.classes[k].weight * power_of_two(
        larger(exponent - fit.pattern_exponents[pattern], splat(-1000.0)))


cdef inline vec invariable_scale(PartFit* fit, Py_ssize_t pattern) noexcept nogil:
    if not fit.is_rescaled:
        return splat(1.0)
    return power_of_two(smaller(-fit.pattern_exponents[pattern], splat(900.0)))


cdef void choose_scales(PartFit* fit) noexcept nogil:
    """Each pattern takes the highest exponent among its classes."""
    cdef Py_ssize_t root = fit.program.n_nodes - 1, k, pattern
    cdef vec top
    fit.is_rescaled = False
    for k in range(fit.model.n_variable):
        rescale_up(fit, root, k, False)
        fit.is_rescaled |= fit.has_exponents[k * fit.program.n_nodes + root]
    if not fit.is_rescaled:
        return
    for pattern in fit.active[:fit.n_active]:
        top = splat(-INFINITY)
        if fit.part.model.has_invariable and fit.part.table.shared_codes[pattern]:
            top = splat(-900.0)  # so that the invariable term cannot overflow
        for k in range(fit.model.n_variable):
            top = larger(top, exponents_of(fit, k)[root_of(fit).first + pattern])
        fit.pattern_exponents[pattern] = top


cdef inline void add_class(PartFit* fit, Py_ssize_t k, bint is_first, bint rescaled) noexcept nogil:
    cdef const Slot* slots = fit.program.slots + root_of(fit).first
    cdef const strip* messages = messages_of(fit, k)
    cdef const strip* pi = strips(fit.model.classes[k].matrix.frequencies)
    cdef const strip* left
    cdef strip* sums = fit.pattern_sums
    cdef strip[STRIPS] prior
    cdef strip value
    cdef vec weight = fit.model.classes[k].weight
    cdef Py_ssize_t pattern, right = -1, i
    for i in range(STRIPS):
        prior[i] = strip_of(0.0)
    for pattern in fit.active[:fit.n_active]:
        if slots[pattern].right != right:
            right = slots[pattern].right
            for i in range(STRIPS):
                prior[i] = pi[i] * messages[STRIPS * right + i]
        left = messages + STRIPS * <Py_ssize_t>slots[pattern].left
        value = prior[0] * left[0]
        for i in range(1, STRIPS):
            value += prior[i] * left[i]
        if rescaled:
            weight = class_share(fit, k, pattern)
        if is_first:
            sums[pattern] = value * weight
        else:
            sums[pattern] += value * weight


cdef inline void add_variable_classes(PartFit* fit, bint rescaled) noexcept nogil:
    cdef const strip* sums = fit.pattern_sums
    cdef Py_ssize_t k, pattern
    add_class(fit, 0, True, rescaled)
    for k in range(1, fit.model.n_variable):
        add_class(fit, k, False, rescaled)
    if STRIP > 1:
        for pattern in fit.active[:fit.n_active]:
            fit.pattern_values[pattern] = strip_sum(sums[pattern])


cdef inline void add_invariable_class(PartFit* fit) noexcept nogil:
    cdef const SiteClass* site_class = fit.model.classes + fit.model.n_variable
    cdef Py_ssize_t pattern, code
    for code in range(fit.part.table.n_codes):
        fit.code_frequencies[code] = over_states(
            strips(fit.indicators + code * STATES), strips(site_class.matrix.frequencies))
    for pattern in fit.active[:fit.n_active]:
        fit.pattern_values[pattern] += site_class.weight * invariable_scale(fit, pattern) * (
            fit.code_frequencies[fit.part.table.shared_codes[pattern]])


cdef inline void take_logarithms(PartFit* fit, vec* logs) noexcept nogil:
    """In a loop of their own, in which the processor can overlap them."""
    cdef Py_ssize_t i
    if STRIP == 1:
        for i in fit.active[:fit.n_active]:
            logs[i] = logarithm(fit.pattern_values[i])
        return
    # Several patterns to a strip, which is quicker than picking out the active ones.
    for i in range((fit.program.n_patterns + STRIP - 1) // STRIP):
        strips(fit.strip_logs)[i] = logarithms(strips(fit.pattern_values)[i])


cdef vec sum_patterns(PartFit* fit, vec* logs) noexcept nogil:
    """Return lnL. Leave each pattern's logarithm, and its weight over its likelihood."""
    if fit.program.may_underflow:
        choose_scales(fit)
    cdef bint rescaled = fit.is_rescaled
    cdef vec* values = fit.pattern_values
    cdef const vec* weights = fit.weights
    cdef vec total = splat(0.0), excess = splat(0.0), term, updated
    cdef mask counts
    cdef Py_ssize_t pattern
    if rescaled:
        add_variable_classes(fit, True)
    else:
        add_variable_classes(fit, False)
    if fit.part.model.has_invariable:
        add_invariable_class(fit)
    take_logarithms(fit, logs)
    for pattern in fit.active[:fit.n_active]:
        term = fit.strip_logs[pattern] if STRIP > 1 else logs[pattern]
        term = choose(less(splat(1e-305), values[pattern]), term, splat(-INFINITY))
        if rescaled:
            term += fit.pattern_exponents[pattern] * LN_2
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


cdef inline void seed_outsides(PartFit* fit, Py_ssize_t k, bint rescaled) noexcept nogil:
    cdef const Node* root = root_of(fit)
    cdef const Slot* slots = fit.program.slots + root.first
    cdef const strip* messages = messages_of(fit, k)
    cdef const vec* values = fit.pattern_values
    cdef strip* outsides = strips(fit.outsides)
    cdef Py_ssize_t left_shift = STRIPS * outside_shift(fit, fit.program.nodes + root.left)
    cdef Py_ssize_t right_shift = STRIPS * outside_shift(fit, fit.program.nodes + root.right)
    cdef const int32_t* place = fit.active
    cdef const int32_t* end = fit.active + fit.n_active
    cdef vec weight = fit.model.classes[k].weight, factor
    cdef strip[STRIPS] right_message, right_outside
    cdef Py_ssize_t left, right, i
    while place < end:
        right = slots[place[0]].right
        for i in range(STRIPS):
            right_message[i], right_outside[i] = messages[STRIPS * right + i], strip_of(0.0)
        while place < end and slots[place[0]].right == right:
            left = STRIPS * <Py_ssize_t>slots[place[0]].left
            factor = values[place[0]] * (class_share(fit, k, place[0]) if rescaled else weight)
            for i in range(STRIPS):
                right_outside[i] += messages[left + i] * factor
                outsides[left_shift + left + i] += right_message[i] * factor
            place += 1
        for i in range(STRIPS):
            outsides[right_shift + STRIPS * right + i] = right_outside[i]


cdef void start_down(PartFit* fit, Py_ssize_t k) noexcept nogil:
    """Set the outsides of the root's children, and the slopes that arise at the root itself: by
    the class's weight, and by the frequencies as the root's prior."""
    cdef SiteClass* site_class = fit.model.classes + k
    cdef const Node* child = fit.program.nodes + root_of(fit).right
    cdef Py_ssize_t shift = outside_shift(fit, child), slot, i
    cdef strip[STRIPS] by_state
    if fit.is_rescaled:
        seed_outsides(fit, k, True)
    else:
        seed_outsides(fit, k, False)
    if fit.part.model.frequency_index < 0 and not has_free_weights(&fit.part.model):
        return
    for i in range(STRIPS):
        by_state[i] = strip_of(0.0)
    for slot in range(child.first, child.end):
        for i in range(STRIPS):
            by_state[i] += strips(fit.outsides)[STRIPS * (slot + shift) + i] * (
                messages_of(fit, k)[STRIPS * slot + i])
    for i in range(STRIPS):
        strips(site_class.matrix.frequency_slopes)[i] += by_state[i]
    site_class.by_weight += (
        over_states(by_state, strips(site_class.matrix.frequencies)) / site_class.weight)


cdef void differentiate_invariable_class(PartFit* fit) noexcept nogil:
    cdef SiteClass* site_class = fit.model.classes + fit.model.n_variable
    cdef strip[STRIPS] by_state
    cdef vec factor
    cdef Py_ssize_t pattern, code, i
    for i in range(STRIPS):
        by_state[i] = strip_of(0.0)
    for pattern in fit.active[:fit.n_active]:
        code = fit.part.table.shared_codes[pattern]
        if code:
            factor = fit.pattern_values[pattern] * invariable_scale(fit, pattern)
            for i in range(STRIPS):
                by_state[i] += strips(fit.indicators)[STRIPS * code + i] * factor
    for i in range(STRIPS):
        strips(site_class.matrix.frequency_slopes)[i] += by_state[i] * site_class.weight
    site_class.by_weight = over_states(by_state, strips(site_class.matrix.frequencies))
