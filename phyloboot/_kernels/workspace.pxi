# The memory of one running batch. Each lane of each vector belongs to one problem.

cdef extern from "vector.h" nogil:
    enum:
        GAP
    void poison(void* start, size_t size)

cdef enum:
    HISTORY = 24  # steps remembered where the curvature matrix is too large to keep
    WORK_PER_POLL = 2000000  # slot updates: some tens of milliseconds


cdef struct Transition:
    vec[16] matrix
    vec[4] decay  # exp(eigenvalue * time) - 1
    vec time


cdef struct RateMatrix:
    vec[4] frequencies
    vec[6] exchange
    vec frequency_total, mean_rate
    vec[4] eigenvalues  # the first is 0
    vec[4][4] right  # [k][base]: eigenvectors, orthonormal under the frequencies
    vec[4][4] left  # [k][base]: right * frequencies
    vec[4][4] inverse_gaps  # 1 / (eigenvalue k - eigenvalue l), or 0 where they coincide
    vec[4][4] slopes  # of lnL by the rate matrix, in its eigenbasis


cdef struct Workspace:
    RateMatrix rates
    vec[N_STATE_SETS][4] indicators
    vec[N_STATE_SETS] set_frequencies
    vec p_invariable, n_sites
    const Objective* objective
    const Program* program
    const Substitution* model
    Batch* batch
    Py_ssize_t spread  # lanes per problem
    Py_ssize_t n_passes  # over the tree, to cover all rate categories
    Py_ssize_t work
    bint equal_input  # JC or F81, whose transition step needs no matrix
    bint has_invariable
    bint stale  # a lane has been given new data since the last evaluation
    char* memory
    size_t size
    # By pattern.
    vec* weights
    vec* pattern_values  # likelihood, and later weight / likelihood
    vec* pattern_exponents
    vec* pattern_logs
    int32_t* active  # those that have weight in some lane: a batch's table may be far larger
    Py_ssize_t n_active
    # By category or pass.
    vec* gamma_rates
    vec* gamma_slopes
    vec* pass_rates
    vec* pass_slopes
    vec* pass_shares
    # By branch or node.
    vec* ages
    vec* lengths
    vec* used_lengths
    vec* length_slopes
    Transition* transitions
    uint8_t* changed
    # By slot.
    vec* messages  # likelihood of the tips below, given the base at the top of the branch
    vec* exponents
    vec* outsides  # the same for all the rest, times weight / likelihood, summed over patterns
    # By parameter.
    vec* used_point
    vec* point
    vec* gradient
    vec* trial
    vec* trial_gradient
    vec* target
    vec* step
    vec* change
    vec* variances
    vec* scratch
    vec* earlier_points
    mask* held
    vec* curvature
    vec* pinned_columns
    vec* pinned_inverses
    Py_ssize_t n_pinned, newest


cdef inline vec* carve(Workspace* w, size_t n_vectors) noexcept nogil:
    cdef vec* start = <vec*>(<size_t>w.memory + w.size)
    w.size += n_vectors * sizeof(vec) + GAP
    if w.memory:
        poison(start + n_vectors, GAP)
    return start


cdef void lay_out(Workspace* w, const Objective* objective) noexcept nogil:
    """Divide `w.memory` among the buffers, and leave the bytes needed in `w.size`."""
    cdef const Program* program = &objective.program
    cdef Py_ssize_t n = objective.n_parameters
    cdef Py_ssize_t inner_slots = program.n_slots - program.n_patterns
    w.objective, w.program, w.model = objective, program, &objective.model
    w.spread = GROUP if objective.spread else 1
    w.n_passes = (w.model.n_categories + w.spread - 1) // w.spread
    w.size = 0
    w.weights = carve(w, program.n_patterns)
    w.pattern_values = carve(w, program.n_patterns)
    w.pattern_exponents = carve(w, program.n_patterns * program.rescaled)
    w.pattern_logs = carve(w, program.n_patterns)
    w.active = <int32_t*>carve(w, program.n_patterns * sizeof(int32_t) // sizeof(vec) + 1)
    w.gamma_rates = carve(w, w.model.n_categories)
    w.gamma_slopes = carve(w, w.model.n_categories)
    w.pass_rates = carve(w, w.n_passes)
    w.pass_slopes = carve(w, w.n_passes)
    w.pass_shares = carve(w, w.n_passes)
    w.ages = carve(w, program.n_branches + 1)
    w.lengths = carve(w, program.n_branches)
    w.used_lengths = carve(w, program.n_branches)
    w.length_slopes = carve(w, program.n_branches + 1)
    w.transitions = <Transition*>carve(
        w, w.n_passes * program.n_branches * (sizeof(Transition) // sizeof(vec)))
    w.changed = <uint8_t*>carve(w, program.n_nodes // sizeof(vec) + 1)
    w.messages = carve(w, w.n_passes * inner_slots * 4)
    w.exponents = carve(w, w.n_passes * program.n_slots * program.rescaled)
    w.outsides = carve(w, inner_slots * 4)
    w.used_point = carve(w, n)
    w.point = carve(w, n)
    w.gradient = carve(w, n)
    w.trial = carve(w, n)
    w.trial_gradient = carve(w, n)
    w.target = carve(w, n)
    w.step = carve(w, n)
    w.change = carve(w, n)
    w.variances = carve(w, n)
    w.scratch = carve(w, max(n, <Py_ssize_t>HISTORY))
    w.earlier_points = carve(w, 2 * n)
    w.held = <mask*>carve(w, n)
    w.curvature = carve(w, max(n * n * (n <= DENSE_LIMIT), HISTORY * (2 * n + 1)))
    w.pinned_columns = carve(w, 3 * n * n * (n <= DENSE_LIMIT))
    w.pinned_inverses = carve(w, 3 * n)


cdef size_t workspace_bytes(const Objective* objective) noexcept nogil:
    cdef Workspace w
    w.memory = NULL
    lay_out(&w, objective)
    return w.size + sizeof(vec)


cdef void* open_workspace(Workspace* w, const Objective* objective, Batch* batch) except NULL nogil:
    """Set up `w`, and return the allocation that the caller must free."""
    cdef Py_ssize_t states, base
    cdef void* allocation = calloc(workspace_bytes(objective), 1)
    if allocation == NULL:
        with gil:
            raise MemoryError()
    memset(w, 0, sizeof(Workspace))
    w.memory = <char*>allocation + (-<size_t>allocation) % sizeof(vec)
    lay_out(w, objective)
    w.batch = batch
    w.equal_input = w.model.n_rate_classes == 1 and w.model.frequency_index < 0
    w.has_invariable = w.model.invariable_index >= 0 or w.model.p_invariable > 0
    w.stale = True
    for states in range(N_STATE_SETS):
        for base in range(4):
            w.indicators[states][base] = splat(<double>((states >> base) & 1))
    return allocation


cdef inline void put_row(
    Workspace* w, vec* vectors, Py_ssize_t lane, const double* row, Py_ssize_t count
) noexcept nogil:
    """Write a row into the lanes of the problem that starts at `lane`."""
    cdef Py_ssize_t i, member
    for member in range(lane, lane + w.spread):
        for i in range(count):
            lanes(vectors + i)[member] = row[i]


cdef inline void get_row(
    const vec* vectors, Py_ssize_t lane, double* row, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        row[i] = lanes(vectors + i)[lane]


cdef inline void load_data(Workspace* w, Py_ssize_t lane, Py_ssize_t problem) noexcept nogil:
    put_row(w, w.weights, lane, row_of(&w.batch.weights, problem), w.program.n_patterns)
    if w.model.frequency_index < 0:
        put_row(w, w.rates.frequencies, lane, row_of(&w.batch.frequencies, problem), 4)
    w.stale = True


cdef void load_side_by_side(
    Workspace* w, const int32_t* problems, Py_ssize_t count, const Rows* points
) noexcept nogil:
    """Load the first problems of a list into `w.point`. Spare lanes repeat the last one."""
    cdef Py_ssize_t place, problem
    for place in range(LANES // w.spread):
        problem = problems[min(place, count - 1)]
        load_data(w, place * w.spread, problem)
        put_row(w, w.point, place * w.spread, row_of(points, problem), w.objective.n_parameters)


cdef inline int poll(Workspace* w) except -1 nogil:
    w.work += w.program.n_slots * w.n_passes
    if w.work > WORK_PER_POLL:
        w.work = 0
        w.batch.poll()
    return 0
