# Evolves sequences by uniformisation: events fall on sites in proportion to their rates, and each
# redraws its state from I + Q / pace. A branch costs one copy and its events, whatever the model.

cdef enum:
    ROOT_ROW = 256  # of the table of limits, whose other rows belong to the symbols


cdef inline uint8_t pick(
    const uint64_t* limits, Py_ssize_t row, const uint8_t* symbols, Py_ssize_t n_states,
    uint64_t bits,
) noexcept nogil:
    cdef Py_ssize_t state = 0, i
    bits >>= 11
    if n_states == 4:  # DNA has a case of its own, so that the compiler unrolls it
        limits += 4 * row
        return symbols[(bits >= limits[0]) + (bits >= limits[1]) + (bits >= limits[2])]
    for i in range(n_states - 1):
        state += bits >= limits[n_states * row + i]
    return symbols[state]


def evolve(
    bit_generator, const Py_ssize_t[::1] parents not None, const double[::1] events not None,
    const double[:, ::1] jumps not None, const double[::1] site_rates not None,
    const uint8_t[::1] symbols not None, const Py_ssize_t[:, ::1] given=None,
):
    """Return the symbols of (nodes, sites). Parents come before their children.

    `events` is each branch's expected number at a site of rate 1. `jumps` has the chances of the
    state that an event leaves in place of each state, and then those of the root's state.
    `given` lists more events, as rows of node and site in the order of the nodes.
    """
    cdef Py_ssize_t n_nodes = parents.shape[0], n_sites = site_rates.shape[0], node, site, state, _
    cdef Py_ssize_t n = symbols.shape[0], n_given = 0 if given is None else given.shape[0], place
    require(
        n_nodes > 0 and n_sites > 0 and events.shape[0] == n_nodes and 2 <= n <= 64
        and jumps.shape[0] == n + 1 and jumps.shape[1] == n, "the arrays do not match")
    for place in range(n_given):
        require(given.shape[1] == 2 and 0 <= given[place, 1] < n_sites, "no such site")
    cdef double total_rate = 0.0, below
    for site in range(n_sites):
        total_rate += site_rates[site] if site_rates[site] >= 0 else INFINITY
    for node in range(1, n_nodes):
        require(0 <= parents[node] < node and 0 <= events[node] * total_rate < 1e15, "bad branch")
    cdef uint64_t[:, ::1] table = np.zeros((ROOT_ROW + 1, n), np.uint64)
    for place in range(n + 1):
        below = 0.0
        for state in range(n - 1):
            below += jumps[place, state]
            table[symbols[place] if place < n else <int>ROOT_ROW, state] = <uint64_t>(
                below * 2.0 ** 53)
    cdef uint8_t[:, ::1] sequences = np.empty((n_nodes, n_sites), np.uint8)
    cdef double[::1] scratch = np.array(site_rates)
    cell_memory = np.empty(n_sites * sizeof(Cell), np.uint8)
    cdef Cell* cells = <Cell*>data_of(cell_memory)
    cdef bitgen_t* generator = generator_of(bit_generator)
    cdef Random random = seeded(generator)
    cdef const uint64_t* limits = &table[0, 0]
    cdef const uint8_t* letters = &symbols[0]
    cdef uint8_t* row = &sequences[0, 0]
    cdef int64_t n_events
    place = 0
    with nogil:
        if total_rate > 0:
            build_alias_table(&scratch[0], n_sites, cells)
        for site in range(n_sites):
            row[site] = pick(limits, ROOT_ROW, letters, n, next_bits(&random))
        for node in range(1, n_nodes):
            row = &sequences[node, 0]
            memcpy(row, &sequences[parents[node], 0], n_sites)
            while place < n_given and given[place, 0] == node:
                site, place = given[place, 1], place + 1
                row[site] = pick(limits, row[site], letters, n, next_bits(&random))
            n_events = random_poisson(generator, events[node] * total_rate)
            while n_events:
                for _ in range(min(n_events, 2**22)):
                    site = look_up(cells, n_sites, &random)
                    row[site] = pick(limits, row[site], letters, n, next_bits(&random))
                n_events -= min(n_events, 2**22)
                if n_events:
                    poll()
    return sequences.base
