# One part's log-likelihood and its gradient, as the optimiser calls for them.

cdef inline void take_weights(PartFit* fit, Evaluation* shared) noexcept nogil:
    cdef const vec* weights = shared.weights + fit.part.first_pattern
    cdef int32_t* active = fit.active
    cdef bint all_wanted = shared.wants_all_patterns
    cdef const int32_t* groups = fit.part.ascertainment.groups
    cdef vec n_sites = splat(0.0)
    cdef Py_ssize_t pattern, n_active = 0
    for pattern in fit.program.order[:fit.program.n_patterns]:
        if groups and groups[pattern] < 0:
            continue
        n_sites += weights[pattern]
        active[n_active] = pattern
        # Without a branch, which could not be predicted.
        n_active += (lane_bits(less(splat(0.0), weights[pattern])) | all_wanted) != 0
    fit.weights, fit.n_active = weights, n_active
    fit.n_sites = fit.n_implied_sites = n_sites
    if groups:
        count_group_sites(fit)


cdef vec part_log_likelihood(void* state, Evaluation* shared, const vec* point) noexcept nogil:
    """Recomputes only what lies between a change and the root."""
    cdef PartFit* fit = <PartFit*>state
    cdef const SiteClass* classes = fit.model.classes
    cdef const Node* node
    cdef Py_ssize_t index, k
    cdef bint changed, model_changed = update_model(
        &fit.model, point + fit.part.first_parameter, shared.frequencies + fit.part.first_frequency,
        shared.has_new_data)
    if shared.has_new_data:
        take_weights(fit, shared)
    for index in range(fit.program.n_nodes - 1):
        node = fit.program.nodes + index
        changed = node.branch >= 0 and (model_changed or shared.length_changed[node.branch])
        if changed:
            for k in range(fit.model.n_variable):
                set_transition(
                    classes[k].matrix, time_of(classes + k, shared.lengths[node.branch]),
                    transition_of(fit, k, node.branch))
        fit.changed[index] = changed or (
            node.left >= 0 and (fit.changed[node.left] | fit.changed[node.right]) != 0)
    for k in range(fit.model.n_variable):
        prune(fit, k)
    cdef vec total = sum_patterns(fit, shared.pattern_logs + fit.part.first_pattern)
    if fit.constants:
        total += condition_on_variation(fit, shared)
    shared.n_sites += fit.n_implied_sites
    return total


cdef void add_part_gradient(
    void* state, Evaluation* shared, const vec* point, vec* gradient
) noexcept nogil:
    """At the point of the last evaluation."""
    cdef PartFit* fit = <PartFit*>state
    cdef Py_ssize_t first = fit.part.first_parameter, k
    clear_slopes(&fit.model)
    for k in range(fit.model.n_variable):
        start_down(fit, k)
        differentiate(fit, shared, k)
        if fit.constants:
            start_down(fit.constants, k)
            differentiate(fit.constants, shared, k)
    if fit.part.model.has_invariable:
        differentiate_invariable_class(fit)
    if fit.part.model.n_parameters:
        model_gradient(&fit.model, point + first, gradient + first)


cdef void guess_part_variances(
    void* state, const vec* point, vec tree_length, vec* variances
) noexcept nogil:
    cdef PartFit* fit = <PartFit*>state
    cdef Py_ssize_t first = fit.part.first_parameter
    guess_model_variances(
        &fit.part.model, point + first, tree_length, fit.n_implied_sites, fit.n_sites,
        variances + first)
