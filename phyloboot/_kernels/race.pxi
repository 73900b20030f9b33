# Finds the best of several trees for each weight vector. Every tree is refitted, but only
# as far as it takes to tell which is best.

cdef double FIRST_ROUND_SLACK = 0.3


cdef inline double tie_margin(double log_likelihood) noexcept nogil:
    return 100.0 * precision_of(log_likelihood)


def tie_margin_of(double log_likelihood):
    """Log-likelihoods that differ by no more than this are tied."""
    return tie_margin(log_likelihood)


cdef struct Runner:
    const Objective* objective
    Batch* batch
    const int32_t* splits  # for each tree parameter, the number of its inner branch's split, or -1


cdef int first_round(Runner* runners, Py_ssize_t n_trees, double* best) except -1 nogil:
    """Fit each tree roughly, or until it cannot catch up with an earlier one."""
    cdef Py_ssize_t tree, problem
    cdef Batch* batch
    for tree in range(n_trees):
        batch = runners[tree].batch
        batch.slack, batch.hopeless_below = FIRST_ROUND_SLACK, best
        engine.maximize(runners[tree].objective, batch)
        for problem in range(batch.n_problems):
            best[problem] = max(
                best[problem],
                batch.log_likelihoods[problem] - tie_margin(batch.log_likelihoods[problem]))
    return 0


cdef int second_round(
    Runner* runners, Py_ssize_t n_trees, double* best, double* safe
) except -1 nogil:
    """Go on with each tree that may yet win, until it has won, lost or converged."""
    cdef Py_ssize_t n_problems = runners[0].batch.n_problems, tree, rival, problem, position
    cdef Batch* batch
    cdef int32_t* problems
    for tree in range(n_trees):
        batch = runners[tree].batch
        problems = <int32_t*>batch.problems
        batch.n_problems = 0
        for problem in range(n_problems):
            if batch.ceilings[problem] < best[problem] or batch.outcomes[problem] != STOPPED_EARLY:
                continue
            safe[problem] = -INFINITY
            for rival in range(n_trees):
                if rival != tree:
                    safe[problem] = max(safe[problem], runners[rival].batch.ceilings[problem])
            safe[problem] += tie_margin(batch.log_likelihoods[problem])
            if not batch.log_likelihoods[problem] > safe[problem]:
                problems[batch.n_problems] = problem
                batch.n_problems += 1
        batch.starts = Rows(batch.parameters, batch.starts.width, 1)
        batch.slack, batch.safe_above = 0.0, safe
        engine.maximize(runners[tree].objective, batch)
        for position in range(batch.n_problems):
            problem = problems[position]
            best[problem] = max(
                best[problem],
                batch.log_likelihoods[problem] - tie_margin(batch.log_likelihoods[problem]))
    return 0


cdef void share_vote(
    const Runner* runners, Py_ssize_t n_trees, Py_ssize_t problem, Py_ssize_t* marks, double* shares
) noexcept nogil:
    """Share one vote among the best tree, its equals in lnL, and the trees that it becomes
    once its zero branches are resolved in another way."""
    cdef Py_ssize_t winner = 0, tree, index, n_kept = 0, n_collapsed = 0, n_found
    cdef double n_tied = 0.0
    for tree in range(1, n_trees):
        if (runners[tree].batch.log_likelihoods[problem]
                > runners[winner].batch.log_likelihoods[problem]):
            winner = tree
    cdef const Runner* best = runners + winner
    cdef double top = best.batch.log_likelihoods[problem]
    cdef const double* parameters = best.batch.parameters + problem * best.objective.n_parameters
    cdef double collapsed = 1.0 if best.objective.program.clock else 0.0
    for index in range(best.objective.n_tree_parameters):
        if best.splits[index] >= 0 and parameters[index] == collapsed:
            n_collapsed += 1
        elif best.splits[index] >= 0:
            marks[best.splits[index]] = problem
            n_kept += 1
    for tree in range(n_trees):
        shares[tree] = not runners[tree].batch.log_likelihoods[problem] < top - tie_margin(top)
        if n_collapsed and not shares[tree]:
            n_found = 0
            for index in range(runners[tree].objective.n_tree_parameters):
                if runners[tree].splits[index] >= 0:
                    n_found += marks[runners[tree].splits[index]] == problem
            shares[tree] = n_found == n_kept
        n_tied += shares[tree]
    if n_tied > 1:
        for tree in range(n_trees):
            shares[tree] /= n_tied


def race(surfaces, splits, starts, covariances, weights, frequencies, *, bint brent=False):
    """Return each tree's share of each problem's vote, (problems, trees), and each tree's
    parameters where its fits stopped. The first four arguments have an entry for each tree.

    It is quickest with the likeliest winner first.
    """
    cdef Py_ssize_t n_trees = len(surfaces), n_problems = len(weights), tree, problem
    require(n_trees > 0, "a race needs a tree")
    surfaces = tuple(surfaces)
    splits = [np.array(numbers, np.int32) for numbers in splits]
    jobs = [
        Job(surfaces[tree], starts[tree], weights, frequencies, covariances[tree])
        for tree in range(n_trees)]
    runner_memory = np.empty(n_trees * sizeof(Runner), np.uint8)
    cdef Runner* runners = <Runner*>data_of(runner_memory)
    cdef Job job
    for tree in range(n_trees):
        job = jobs[tree]
        job.batch.brent = brent
        runners[tree] = Runner(
            &(<Surface>surfaces[tree]).objective, &job.batch, <int32_t*>data_of(splits[tree]))
        require(
            splits[tree].shape == (runners[tree].objective.n_tree_parameters,)
            and job.batch.n_problems == n_problems, "the trees' inputs do not match")
    cdef Py_ssize_t[::1] marks = np.full(max(int(np.concatenate(splits).max()) + 1, 1), -1, np.intp)
    cdef double[:, ::1] goals = np.full((2, n_problems), -INFINITY)
    result = np.empty((n_problems, n_trees))
    cdef double[:, ::1] shares = result
    with nogil:
        first_round(runners, n_trees, &goals[0, 0])
        second_round(runners, n_trees, &goals[0, 0], &goals[1, 0])
        for problem in range(n_problems):
            share_vote(runners, n_trees, problem, &marks[0], &shares[problem, 0])
    return result, [job.parameters for job in jobs]
