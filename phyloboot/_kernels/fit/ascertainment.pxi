# Data from which the constant columns were removed (Lewis 2001). Each site's likelihood is divided
# by V, the chance that a column varies. Patterns come in groups, each with its own taxa in that
# column, and group 0 has them all. A second table holds each group's constant patterns.
#
# V is often tiny, and as 1 - sum(constant patterns) it would lose too many digits for a fit to
# converge. So their messages are also kept as complements, 1 - message, which pass along a branch
# just as messages do. The gradient needs no such care, and is that of any other patterns.

cdef void send_complements_up(PartFit* constants, Py_ssize_t k) noexcept nogil:
    cdef const Program* program = constants.program
    cdef const RateMatrix* q = constants.model.classes[k].matrix
    cdef strip* complements = complements_of(constants, k)
    cdef const Node* node
    cdef const Transition* transition
    cdef strip[STRIPS] below
    cdef strip one, other
    cdef Py_ssize_t index, slot, left, right, i
    for index in range(program.n_nodes - 1):
        if not constants.changed[index]:
            continue
        node = program.nodes + index
        transition = transition_of(constants, k, max(node.branch, 0))
        for slot in range(node.first, node.end):
            left, right = program.slots[slot].left, program.slots[slot].right
            for i in range(STRIPS):
                if node.left < 0:
                    below[i] = 1.0 - strips(constants.indicators)[STRIPS * left + i]
                else:
                    one, other = complements[STRIPS * left + i], complements[STRIPS * right + i]
                    below[i] = one + other - one * other
            transmit(
                NO_BRANCH if node.branch < 0 else EQUAL_INPUT if q.equal_input else GENERAL,
                transition, strips(q.frequencies), below, complements + STRIPS * slot)


cdef vec chance_to_vary(PartFit* constants, Py_ssize_t group) noexcept nogil:
    """The root has some state, and not all tips have it; less the chance that all have another."""
    cdef Py_ssize_t n_states = constants.part.model.n_states, k, state, i, left, right
    cdef const Slot* slots = constants.program.slots + root_of(constants).first + group * n_states
    cdef const vec* pi
    cdef const vec* messages
    cdef const vec* complements
    cdef vec total = splat(0.0), in_class, one, other
    for k in range(constants.model.n_variable):
        pi, in_class = &constants.model.classes[k].matrix.frequencies[0], splat(0.0)
        messages, complements = <vec*>messages_of(constants, k), <vec*>complements_of(constants, k)
        for state in range(n_states):
            left, right = STATES * slots[state].left, STATES * slots[state].right
            one, other = complements[left + state], complements[right + state]
            in_class += pi[state] * (one + other - one * other)
            for i in range(n_states):
                if i != state:
                    in_class -= pi[i] * messages[left + i] * messages[right + i]
        total += constants.model.classes[k].weight * in_class
    return larger(total, splat(1e-200))


cdef void count_group_sites(PartFit* fit) noexcept nogil:
    cdef Py_ssize_t pattern
    fill(fit.group_sites, fit.part.ascertainment.n_groups, 0.0)
    for pattern in fit.active[:fit.n_active]:
        fit.group_sites[fit.part.ascertainment.groups[pattern]] += fit.weights[pattern]


cdef vec condition_on_variation(PartFit* fit, Evaluation* shared) noexcept nogil:
    """Return the term that lnL gains. Leave each constant pattern's factor in the gradient."""
    cdef PartFit* constants = fit.constants
    cdef const Ascertainment* given = &fit.part.ascertainment
    cdef Py_ssize_t n_states = fit.part.model.n_states, k, group, state, pattern
    cdef vec total = splat(0.0), chance, factor, ratio
    for k in range(fit.model.n_variable):
        prune(constants, k)
        send_complements_up(constants, k)
    for group in range(given.n_groups):
        chance = chance_to_vary(constants, group)
        fit.group_logs[group] = logarithm(chance)
        total -= fit.group_sites[group] * fit.group_logs[group]
        factor = fit.group_sites[group] / chance
        if group == 0:
            # Without homoplasy lnL rises, ever more slowly, as the whole tree shrinks to nothing.
            # So a smooth wall stands at the least chance: it is 0 above that.
            ratio = smaller(chance * (1.0 / given.least_chance), splat(1.0))
            total -= fit.n_sites * logarithm((0.5 * ratio * ratio + 0.5) / ratio)
            factor -= fit.n_sites * (1.0 - ratio * ratio) / ((1.0 + ratio * ratio) * chance)
            fit.n_implied_sites = fit.n_sites / chance
        for state in range(n_states):
            constants.pattern_values[group * n_states + state] = factor
    if shared.wants_all_patterns:
        for pattern in fit.active[:fit.n_active]:
            shared.pattern_logs[fit.part.first_pattern + pattern] -= (
                fit.group_logs[given.groups[pattern]])
    return total
