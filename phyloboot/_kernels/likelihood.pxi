# The log-likelihood and its gradient as functions of the parameter vector.

cdef inline void set_lengths(Workspace* w, const vec* point) noexcept nogil:
    cdef const Program* program = w.program
    cdef Py_ssize_t node
    cdef vec above
    if not program.clock:
        for node in range(program.n_branches):
            w.lengths[node] = point[node]
        return
    w.ages[program.n_branches] = point[program.n_branches - program.n_taxa]
    for node in range(program.n_branches - 1, -1, -1):
        above = w.ages[program.parents[node]]
        if node >= program.n_taxa:
            w.ages[node] = above * point[node - program.n_taxa]
        w.lengths[node] = above - w.ages[node]


cdef inline void tree_gradient(Workspace* w, const vec* point, vec* gradient) noexcept nogil:
    cdef const Program* program = w.program
    cdef Py_ssize_t node, own, parent
    cdef vec by_age
    if not program.clock:
        for node in range(program.n_branches):
            gradient[node] = w.length_slopes[node]
        return
    # An inner node's entry first gathers the slope by its age, from its children.
    for node in range(program.n_branches):
        own, parent = node - program.n_taxa, program.parents[node] - program.n_taxa
        gradient[parent] += w.length_slopes[node]
        if own >= 0:
            by_age = gradient[own] - w.length_slopes[node]
            gradient[parent] += by_age * point[own]
            gradient[own] = by_age * w.ages[program.parents[node]]


cdef inline void take_weights(Workspace* w) noexcept nogil:
    cdef bint all_wanted = w.batch.pattern_log_likelihoods != NULL
    cdef const vec* weights = w.weights
    cdef int32_t* active = w.active
    cdef vec n_sites = splat(0.0)
    cdef Py_ssize_t pattern, n_active = 0
    for pattern in w.program.order[:w.program.n_patterns]:
        n_sites += weights[pattern]
        active[n_active] = pattern
        n_active += (lane_bits(less(splat(0.0), weights[pattern])) | all_wanted) != 0
    w.n_sites, w.n_active, w.stale = n_sites, n_active, False


cdef inline bint update_model(Workspace* w, const vec* point) noexcept nogil:
    """Bring the model up to date, and say whether it may have changed."""
    cdef Py_ssize_t index
    cdef bint matrix_changed = w.stale, categories_changed = w.stale
    for index in range(w.objective.n_tree_parameters, w.objective.n_parameters):
        if lane_bits(differs(point[index], w.used_point[index])):
            w.used_point[index] = point[index]
            if index == w.model.shape_index or index == w.model.invariable_index:
                categories_changed = True
            else:
                matrix_changed = True
    if matrix_changed:
        set_rate_matrix(w, point)
    if categories_changed:
        set_categories(w, point)
    if w.stale:
        take_weights(w)
    return matrix_changed or categories_changed


cdef vec log_likelihood(Workspace* w, const vec* point) noexcept nogil:
    """Evaluate at `point`, recomputing only what lies between a change and the root."""
    cdef bint all_changed = update_model(w, point), changed
    cdef const Node* node
    cdef Py_ssize_t index, branch, k
    set_lengths(w, point)
    for index in range(w.program.n_nodes - 1):
        node = w.program.nodes + index
        branch = node.branch
        changed = branch >= 0 and (
            all_changed or lane_bits(differs(w.lengths[branch], w.used_lengths[branch])) != 0)
        if changed:
            w.used_lengths[branch] = w.lengths[branch]
            for k in range(w.n_passes):
                set_transition(w, transition_of(w, k, branch), w.lengths[branch] * w.pass_rates[k])
        w.changed[index] = changed or (
            node.left >= 0 and (w.changed[node.left] | w.changed[node.right]) != 0)
    for k in range(w.n_passes):
        prune(w, k)
    return sum_patterns(w)


cdef void set_gradient(Workspace* w, const vec* point, vec* gradient) noexcept nogil:
    """The gradient at the point of the last evaluation."""
    cdef const Substitution* model = w.model
    cdef bint matrix_is_free = model.rate_index >= 0 or model.frequency_index >= 0
    cdef vec[4] frequency_slopes
    cdef vec by_rate, by_shape = splat(0.0), by_invariable = splat(0.0)
    cdef Py_ssize_t k, index
    fill(gradient, w.objective.n_parameters, 0.0)
    fill(w.length_slopes, w.program.n_branches, 0.0)
    fill(frequency_slopes, 4, 0.0)
    if matrix_is_free:
        fill(w.rates.slopes[0], 16, 0.0)
    for k in range(w.n_passes):
        start_down(w, k, frequency_slopes)
        by_rate = differentiate(w, k)
        by_shape += by_rate * w.pass_slopes[k]
        by_invariable += by_rate * w.pass_rates[k]
    tree_gradient(w, point, gradient)
    if model.shape_index >= 0:
        gradient[model.shape_index] = by_shape
    if w.has_invariable:
        by_invariable = (
            by_invariable / (1.0 - w.p_invariable) + invariable_slope(w, frequency_slopes))
    if model.invariable_index >= 0:
        gradient[model.invariable_index] = by_invariable
    if matrix_is_free:
        rate_matrix_gradient(w, point, frequency_slopes, gradient)
    if w.spread > 1:
        for index in range(w.objective.n_parameters):
            gradient[index] = group_sum(gradient[index])


cdef void guess_variances(Workspace* w, const vec* point) noexcept nogil:
    """A rough sampling variance for each parameter: the scale on which optimisers step.

    Changes on a branch are taken for Poisson counts, blurred by its neighbours and by
    saturation; rates and frequencies for multinomial shares.
    """
    cdef const Program* program = w.program
    cdef const Substitution* model = w.model
    cdef vec per_site = splat(1.0) / larger(w.n_sites, splat(1e-9))
    cdef vec tree_length = splat(0.0), length, age, blur, per_change
    cdef Py_ssize_t index, node
    set_lengths(w, point)
    for index in range(program.n_branches):
        tree_length += smaller(w.lengths[index], splat(1.0))
    blur = tree_length * (0.05 / program.n_branches) + smaller(per_site, splat(0.01))
    for index in range(w.objective.n_tree_parameters):
        length, node = point[index], index + program.n_taxa
        if program.clock and node < program.n_branches:
            age = w.ages[program.parents[node]]
            length = smaller(w.lengths[node], w.ages[node])
            w.variances[index] = smaller(
                (length + blur) * (1.0 + age) * (1.0 + age) * per_site / (age * age), splat(0.25))
        else:
            w.variances[index] = (length + blur) * (1.0 + length) * (1.0 + length) * per_site
    if program.clock:
        w.variances[w.objective.n_tree_parameters - 1] *= 1.0 / program.n_taxa
    if w.objective.n_parameters == w.objective.n_tree_parameters:
        return
    per_change = splat(1.0) / (w.n_sites * tree_length / (1.0 + 0.1 * tree_length) + 4.0)
    if model.rate_index >= 0:
        for index in range(model.rate_index, model.rate_index + model.n_rate_classes):
            w.variances[index] = (point[index] + per_change) * per_change
    if model.frequency_index >= 0:
        for index in range(
                model.frequency_index, model.frequency_index + model.n_frequency_classes):
            w.variances[index] = (point[index] + per_site) * per_site
    # Rate variation shows only in sites that change more than once.
    length = 1.0 + splat(1.0) / (tree_length + 1e-6)
    if model.shape_index >= 0:
        w.variances[model.shape_index] = smaller(0.3 * length * length * per_site, splat(0.1))
    if model.invariable_index >= 0:
        w.variances[model.invariable_index] = smaller(
            0.3 * length * length * per_site, splat(0.1)) * (1.0 - point[model.invariable_index])
