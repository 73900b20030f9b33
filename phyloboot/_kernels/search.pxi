# The engine's entry point for improving a topology: sets up a climber, and runs it.

cdef inline void* claim(char* memory, size_t* used, size_t n_bytes) noexcept nogil:
    cdef size_t start = <size_t>memory + used[0], padded = (n_bytes + 63) // 64 * 64 + GAP
    used[0] += padded
    if memory:
        poison(<void*>(start + n_bytes), padded - n_bytes)
    return <void*>start


cdef size_t lay_out_climber(Climber* c, char* memory) noexcept nogil:
    """Return the bytes needed. With memory, also give each message its place."""
    cdef Graph* g = &c.graph
    cdef Py_ssize_t n_ports = 3 * g.n_nodes, port
    cdef size_t used = 0, block_bytes = 4 * g.n_blocks * sizeof(fvec)
    cdef size_t message_bytes = g.n_categories * block_bytes + (0 if GAP else 64)
    cdef fvec* values
    g.messages = <Message*>claim(memory, &used, n_ports * sizeof(Message))
    g.valid = <uint8_t*>claim(memory, &used, n_ports)
    g.rates = <double*>claim(memory, &used, g.n_categories * sizeof(double))
    g.shares = <double*>claim(memory, &used, g.n_categories * sizeof(double))
    g.weights = <fvec*>claim(memory, &used, g.n_blocks * sizeof(fvec))
    g.tips = <fvec*>claim(memory, &used, g.n_taxa * block_bytes)
    g.priors = <fvec*>claim(memory, &used, 4 * g.n_categories * sizeof(fvec))
    g.matrices = <fvec*>claim(memory, &used, 16 * g.n_categories * sizeof(fvec))
    g.table = <fvec*>claim(memory, &used, g.n_categories * block_bytes)
    c.waiting = <int32_t*>claim(memory, &used, g.n_nodes * sizeof(int32_t))
    c.is_waiting = <uint8_t*>claim(memory, &used, g.n_nodes)
    c.before_move.neighbours = <int32_t*>claim(memory, &used, n_ports * sizeof(int32_t))
    c.before_kick.neighbours = <int32_t*>claim(memory, &used, n_ports * sizeof(int32_t))
    c.before_move.lengths = <double*>claim(memory, &used, n_ports * sizeof(double))
    c.before_kick.lengths = <double*>claim(memory, &used, n_ports * sizeof(double))
    for port in range(N_SCRATCH):
        c.scratch[port].values = <fvec*>claim(memory, &used, message_bytes)
    for port in range(n_ports):
        if not is_tip(g, port) or port % 3 == 0:
            values = <fvec*>claim(memory, &used, message_bytes)
            if memory:
                g.messages[port].values = values
    return used


cdef void load_graph(Graph* g, const Search* settings) noexcept nogil:
    cdef Workspace* w = g.w
    cdef Py_ssize_t n_patterns = w.program.n_patterns, pattern, tip, k, base, block, lane
    cdef double variable = 1.0 - lanes(&w.p_invariable)[0]
    cdef fvec* indicators
    cdef int states
    for k in range(g.n_categories):
        g.shares[k] = 1.0 - variable
        if k < w.model.n_categories:
            g.rates[k] = lanes(w.gamma_rates + k)[0] / variable
            g.shares[k] = variable / w.model.n_categories
        for base in range(4):
            g.priors[4 * k + base] = single(g.shares[k] * lanes(&w.rates.frequencies[base])[0])
    for pattern in range(n_patterns):
        (<float*>g.weights)[pattern] = w.batch.weights.data[pattern]
    for tip in range(g.n_taxa):
        for block in range(g.n_blocks):
            for lane in range(2 * LANES):
                pattern = 2 * LANES * block + lane
                states = settings.states[tip * n_patterns + pattern] if pattern < n_patterns else 15
                indicators = g.tips + 4 * (tip * g.n_blocks + block)
                for base in range(4):
                    (<float*>(indicators + base))[lane] = states >> base & 1


cdef int run_climber(Climber* c) except -1 nogil:
    cdef Graph* g = &c.graph
    cdef Py_ssize_t root = g.n_nodes - 1, _
    for _ in range(c.settings.n_smoothings):
        tune_around(c, root, g.n_nodes)
    wake(c, root, -1, g.n_nodes * c.settings.climbs)
    climb(c)
    for _ in range(c.settings.n_kicks):
        kick(c)
    tune_around(c, root, g.n_nodes)
    c.settings.value = value_at(g, root)
    return 0


cdef int search(const Objective* objective, Batch* batch, Search* settings) except -1 nogil:
    """The objective lends its model and patterns, and the batch's one problem their values."""
    cdef Workspace w
    cdef Climber c
    cdef Graph* g = &c.graph
    cdef void* allocation = open_workspace(&w, objective, batch)
    cdef char* memory = NULL
    cdef unsigned int mode = flush_subnormals()
    try:
        w.equal_input = False  # the eigenvectors are needed
        load_side_by_side(&w, batch.problems, 1, &batch.starts)
        update_model(&w, w.point)
        memset(&c, 0, sizeof(Climber))
        c.settings, c.random = settings, settings.random
        settings.n_sites = max(lanes(&w.n_sites)[0], 1.0)
        c.precision = 1e-3 + 3e-7 * settings.n_sites
        g.w, g.shape = &w, Shape(settings.neighbours, settings.lengths)
        g.n_taxa, g.n_nodes = w.program.n_taxa, 2 * w.program.n_taxa - 2
        g.n_blocks = (w.program.n_patterns + 2 * LANES - 1) // (2 * LANES)
        g.n_categories = w.model.n_categories + (lanes(&w.p_invariable)[0] > 0)
        memory = <char*>calloc(lay_out_climber(&c, NULL) + 64, 1)
        if memory == NULL:
            with gil:
                raise MemoryError()
        lay_out_climber(&c, memory + (-<size_t>memory) % 64)
        load_graph(g, settings)
        run_climber(&c)
    finally:
        restore_subnormals(mode)
        free(memory)
        free(allocation)
    return 0
