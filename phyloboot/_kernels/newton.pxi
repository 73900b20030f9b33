# The fast optimiser: quasi-Newton steps on all parameters together, within their bounds.
# Each lane takes the next problem as soon as its own is done.

cdef enum:
    SCORING_STEPS = 3  # of a cold start, on guessed variances, to bring each parameter to scale
    REJECTIONS_TO_FORGET = 4
    REJECTIONS_TO_STALL = 25


cdef struct Climb:
    Goals goals
    vec value
    vec age  # evaluations so far; -1 in a lane without a problem
    vec rejections  # in a row
    vec fraction  # of the way from the point to the target
    vec slope  # of lnL along that way
    mask cautious
    Py_ssize_t[LANES] problems


cdef inline void start_climb(
    Workspace* w, Climb* climb, Py_ssize_t lane, Py_ssize_t problem, double age
) noexcept nogil:
    cdef Py_ssize_t n = w.objective.n_parameters
    climb.problems[lane] = problem
    load_data(w, lane, problem)
    load_goals(w, &climb.goals, lane, problem)
    put_row(w, w.trial, lane, row_of(&w.batch.starts, problem), n)
    put_row(w, &climb.age, lane, &age, 1)
    if w.batch.covariances.data:
        put_row(w, w.curvature, lane, row_of(&w.batch.covariances, problem), n * n)


cdef inline void learn_from_step(Workspace* w, const Climb* climb, mask chosen) noexcept nogil:
    cdef Py_ssize_t n = w.objective.n_parameters, i
    for i in range(n):
        w.step[i] = keep(chosen, w.trial[i] - w.point[i])
        w.change[i] = keep(chosen, w.gradient[i] - w.trial_gradient[i])
    cdef vec product = dot(w.step, w.change, n)
    cdef vec expected = climb.fraction * climb.fraction * climb.slope
    cdef vec blend
    # Powell's damping: where lnL bends too little or the wrong way, the next step is 5x as long.
    cdef mask flat = chosen & less(product, 0.2 * expected)
    if lane_bits(flat):
        blend = (0.2 * expected - product) / (expected - product)
        for i in range(n):
            w.change[i] += keep(
                flat & differs(w.step[i], splat(0.0)),
                blend * (climb.fraction * w.gradient[i] - w.change[i]))
        product = choose(flat, dot(w.step, w.change, n), product)
    learn_curvature(w, keep(chosen & less(splat(1e-30), product), splat(1.0) / product))


cdef inline vec advance(Workspace* w, Climb* climb) noexcept nogil:
    """Evaluate the trial point, move there if it is better, and set the next one.

    Return the gain that may be left.
    """
    cdef Py_ssize_t n = w.objective.n_parameters, i
    cdef bint cold = w.batch.covariances.data == NULL
    cdef vec zero = splat(0.0), one = splat(1.0)
    cdef vec value = log_likelihood(w, w.trial), gain, slope
    set_gradient(w, w.trial, w.trial_gradient)

    cdef mask fresh = at_most(climb.age, zero)
    cdef vec expected = climb.fraction * climb.slope
    cdef vec rounding = 1e-12 - 2e-15 * climb.value
    cdef mask improved = ~fresh & less(zero, expected) & at_most(
        climb.value + 1e-4 * expected - rounding, value)
    cdef mask accepted = fresh | improved
    # A rejected step shrinks to the top of the parabola through what is known.
    cdef vec shrink = clip(
        0.5 * expected / (climb.value + expected - value), splat(0.25), splat(0.5))
    learn_from_step(w, climb, improved)
    for i in range(n):
        w.point[i] = choose(accepted, w.trial[i], w.point[i])
        w.gradient[i] = choose(accepted, w.trial_gradient[i], w.gradient[i])
    climb.value = choose(accepted, value, climb.value)
    climb.rejections = keep(~accepted, choose(
        less(zero, expected), climb.rejections + 1.0,
        larger(climb.rejections + 1.0, splat(REJECTIONS_TO_FORGET))))
    climb.cautious = ~no_lanes() if cold else ~fresh & (climb.cautious | ~accepted)

    guess_variances(w, w.point)
    cdef mask lost = ~differs(climb.rejections, splat(REJECTIONS_TO_FORGET))
    if cold:
        lost |= accepted & less(climb.age, splat(SCORING_STEPS))
    if lane_bits(lost):
        forget_curvature(w, lost)
    gain = set_newton_step(w)
    aim(w, accepted | lost, climb.cautious)
    climb.fraction = choose(accepted | lost, one, climb.fraction * shrink)
    slope = zero
    for i in range(n):
        slope += w.gradient[i] * (w.target[i] - w.point[i])
        w.trial[i] = w.target[i] - (1.0 - climb.fraction) * (w.target[i] - w.point[i])
    climb.slope = slope
    climb.age += keep(at_most(zero, climb.age), one)
    return SAFETY * gain


cdef int maximize_by_newton(Workspace* w) except -1 nogil:
    cdef const Batch* batch = w.batch
    cdef Py_ssize_t n_started = 0, n_running = 0, place, lane
    cdef double max_age = 200 + 30 * min(w.objective.n_parameters, <Py_ssize_t>DENSE_LIMIT)
    cdef double idle = -1.0
    cdef Climb climb
    cdef vec left
    cdef int finished, stalled
    memset(&climb, 0, sizeof(Climb))
    for place in range(LANES // w.spread):
        if n_started < batch.n_problems:
            start_climb(w, &climb, place * w.spread, batch.problems[n_started], 0.0)
            n_started += 1
        else:
            start_climb(w, &climb, place * w.spread, batch.problems[0], idle)
    n_running = n_started
    while n_running:
        left = advance(w, &climb)
        finished = lane_bits(may_stop(w, &climb.goals, climb.value, left))
        stalled = lane_bits(
            less(splat(REJECTIONS_TO_STALL), climb.rejections) | less(splat(max_age), climb.age)
            | ~less(splat(-INFINITY), climb.value))
        finished = (finished | stalled) & lane_bits(less(splat(0.0), climb.age))
        lane = 0
        while finished >> lane:
            if finished >> lane & 1:
                record(
                    w, lane, climb.problems[lane], lanes(&climb.value)[lane], lanes(&left)[lane],
                    STALLED if stalled >> lane & 1 else CONVERGED)
                if n_started < batch.n_problems:
                    start_climb(w, &climb, lane, batch.problems[n_started], 0.0)
                    n_started += 1
                else:
                    put_row(w, &climb.age, lane, &idle, 1)
                    n_running -= 1
            lane += w.spread
        poll(w)
    return 0
