# Felsenstein's pruning over the slots of a program, up to the root and back down.
# The `step` and `tip` arguments are constants at each call, so each case compiles to its own loop.

cdef enum Step:
    NO_BRANCH, EQUAL_INPUT, GENERAL


cdef inline vec* messages_of(Workspace* w, Py_ssize_t k) noexcept nogil:
    return w.messages + 4 * k * (w.program.n_slots - w.program.n_patterns)


cdef inline Transition* transition_of(Workspace* w, Py_ssize_t k, Py_ssize_t branch) noexcept nogil:
    return w.transitions + k * w.program.n_branches + branch


cdef inline void join(
    Workspace* w, const vec* messages, Slot slot, bint tip, vec* below
) noexcept nogil:
    cdef int i
    for i in range(4):
        if tip:
            below[i] = w.indicators[slot.left][i]
        else:
            below[i] = messages[4 * <Py_ssize_t>slot.left + i] * messages[
                4 * <Py_ssize_t>slot.right + i]


cdef inline void transmit(
    Step step, const Transition* transition, const vec* pi, const vec* near, vec* far
) noexcept nogil:
    """Carry conditional likelihoods along a branch; by reversibility, in either direction."""
    cdef vec mean, decay
    cdef int i
    if step == EQUAL_INPUT:
        decay = transition.decay[1]
        mean = dot(pi, near, 4)
    for i in range(4):
        if step == GENERAL:
            far[i] = dot(&transition.matrix[4 * i], near, 4)
        elif step == EQUAL_INPUT:
            far[i] = near[i] * (decay + 1.0) - decay * mean
        else:
            far[i] = near[i]


cdef inline void send_slots_up(
    Workspace* w, const Node* node, Py_ssize_t k, Step step, bint tip
) noexcept nogil:
    cdef vec* messages = messages_of(w, k)
    cdef const Transition* transition = transition_of(w, k, max(node.branch, 0))
    cdef const Slot* slots = w.program.slots
    cdef vec[4] below
    cdef Py_ssize_t slot
    for slot in range(node.first, node.end):
        join(w, messages, slots[slot], tip, below)
        transmit(step, transition, w.rates.frequencies, below, messages + 4 * slot)


cdef void rescale_up(Workspace* w, const Node* node, Py_ssize_t k) noexcept nogil:
    """Add up the children's exponents and, at some nodes, bring the message back near 1."""
    cdef vec* exponents = w.exponents + k * w.program.n_slots
    cdef const Slot* slots = w.program.slots
    cdef vec* message
    cdef vec shift
    cdef Py_ssize_t slot, i
    for slot in range(node.first, node.end):
        exponents[slot] = exponents[slots[slot].left] + exponents[slots[slot].right]
        if node.rescale:
            message = messages_of(w, k) + 4 * slot
            shift = binary_exponent(message[0] + message[1] + message[2] + message[3] + 1e-300)
            exponents[slot] += shift
            for i in range(4):
                message[i] *= power_of_two(-shift)


cdef void prune(Workspace* w, Py_ssize_t k) noexcept nogil:
    """Update the messages of the changed nodes below the root, for pass k."""
    cdef const Node* node
    cdef Py_ssize_t index
    for index in range(w.program.n_nodes - 1):
        if not w.changed[index]:
            continue
        node = w.program.nodes + index
        if node.left < 0:
            if w.equal_input:
                send_slots_up(w, node, k, EQUAL_INPUT, True)
            else:
                send_slots_up(w, node, k, GENERAL, True)
            continue
        if node.branch < 0:
            send_slots_up(w, node, k, NO_BRANCH, False)
        elif w.equal_input:
            send_slots_up(w, node, k, EQUAL_INPUT, False)
        else:
            send_slots_up(w, node, k, GENERAL, False)
        if w.program.rescaled:
            rescale_up(w, node, k)


cdef inline void share_out(
    const vec* messages, vec* outsides, Slot slot, const vec* outside
) noexcept nogil:
    """Each child's outside is its parent's, times its sibling's message."""
    cdef Py_ssize_t left = 4 * <Py_ssize_t>slot.left, right = 4 * <Py_ssize_t>slot.right, i
    cdef vec left_message, right_message
    for i in range(4):
        left_message, right_message = messages[left + i], messages[right + i]
        outsides[left + i] += outside[i] * right_message
        outsides[right + i] += outside[i] * left_message


cdef inline void take_outside(vec* stored, vec* outside) noexcept nogil:
    """Read a slot's outside, and leave it cleared for the next pass."""
    cdef int i
    for i in range(4):
        outside[i] = stored[i]
        stored[i] = splat(0.0)


cdef inline vec send_slots_down(
    Workspace* w, const Node* node, Py_ssize_t k, Step step, bint tip
) noexcept nogil:
    """Pass a node's outsides to its children. Return the slope of lnL by its branch's time."""
    cdef const vec* messages = messages_of(w, k)
    cdef const Transition* transition = transition_of(w, k, max(node.branch, 0))
    cdef const Slot* slots = w.program.slots
    cdef const vec* pi = w.rates.frequencies
    cdef vec* outsides = w.outsides
    cdef vec[16] products
    cdef vec[4] below, outside, arrived
    cdef vec mean
    cdef Py_ssize_t slot, i, j
    for i in range(16):
        products[i] = splat(0.0)
    for slot in range(node.first, node.end):
        take_outside(outsides + 4 * slot, outside)
        join(w, messages, slots[slot], tip, below)
        if step == EQUAL_INPUT:
            mean = dot(pi, below, 4)
            for i in range(4):
                products[i] += outside[i] * (below[i] - mean)
        elif step == GENERAL:
            for i in range(4):
                for j in range(4):
                    products[4 * i + j] += outside[i] * below[j]
        if not tip:
            transmit(step, transition, pi, outside, arrived)
            share_out(messages, outsides, slots[slot], arrived)
    if step == EQUAL_INPUT:
        return dot(pi, products, 4) * w.rates.eigenvalues[1] * (transition.decay[1] + 1.0)
    if step == GENERAL:
        return absorb_products(w, transition, products)
    return splat(0.0)


cdef void rescale_down(Workspace* w, const Node* node, Py_ssize_t k) noexcept nogil:
    cdef const vec* exponents = w.exponents + k * w.program.n_slots
    cdef const Slot* slots = w.program.slots
    cdef vec factor
    cdef Py_ssize_t slot, i
    for slot in range(node.first, node.end):
        factor = power_of_two(
            exponents[slots[slot].left] + exponents[slots[slot].right] - exponents[slot])
        for i in range(4):
            w.outsides[4 * slot + i] *= factor


cdef vec differentiate(Workspace* w, Py_ssize_t k) noexcept nogil:
    """Add pass k to the slopes by length, from the root down. Return the slope by its rate."""
    cdef const Node* node
    cdef vec slope, rate_slope = splat(0.0)
    cdef Py_ssize_t index
    for index in range(w.program.n_nodes - 2, -1, -1):
        node = w.program.nodes + index
        if node.rescale:
            rescale_down(w, node, k)
        if node.branch < 0:
            send_slots_down(w, node, k, NO_BRANCH, False)
            continue
        if node.left < 0 and w.equal_input:
            slope = send_slots_down(w, node, k, EQUAL_INPUT, True)
        elif node.left < 0:
            slope = send_slots_down(w, node, k, GENERAL, True)
        elif w.equal_input:
            slope = send_slots_down(w, node, k, EQUAL_INPUT, False)
        else:
            slope = send_slots_down(w, node, k, GENERAL, False)
        w.length_slopes[node.branch] += slope * w.pass_rates[k]
        rate_slope += slope * w.lengths[node.branch]
    return rate_slope
