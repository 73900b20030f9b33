# A model at some values: a list of site classes, each with a weight, a rate and an eigensystem.
# The fit and the search both read it. A last class of rate 0 is marked, as it needs no pruning.

cdef struct Model:
    const Substitution* given
    RateMatrix* matrix  # the only one, or else that of the mean frequencies; the others follow it
    SiteClass* classes
    Py_ssize_t n_variable  # all classes but an invariable one
    vec* used_values


cdef void open_model(Model* model, const Substitution* given, Arena* arena) noexcept nogil:
    cdef Py_ssize_t k
    model.given, model.n_variable = given, given.n_site_classes - given.has_invariable
    model.matrix = <RateMatrix*>claim(arena, given.n_matrices * sizeof(RateMatrix))
    model.classes = <SiteClass*>claim(arena, given.n_site_classes * sizeof(SiteClass))
    model.used_values = claim_vectors(arena, given.n_parameters)
    if arena.memory:
        model.matrix.is_free = given.rate_index >= 0 or given.frequency_index >= 0
        # In the engine for one problem, where LANES is 1, the general step is as quick.
        model.matrix.equal_input = (
            LANES > 1 and given.n_rate_classes == 1 and not model.matrix.is_free)
        for k in range(given.n_site_classes):
            model.classes[k].matrix = model.matrix + matrix_of_class(given, k)


cdef inline bint is_of_matrix(const Substitution* given, Py_ssize_t index) noexcept nogil:
    return (
        0 <= given.rate_index <= index < given.rate_index + given.n_rate_classes
        or 0 <= given.frequency_index <= index < given.frequency_index + given.n_frequency_classes)


cdef inline bint has_other_frequencies(const Model* model, const vec* frequencies) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(model.given.n_states):
        if lane_bits(differs(frequencies[i], model.matrix.frequencies[i])):
            return True
    return False


cdef inline bint update_model(
    Model* model, const vec* values, const vec* frequencies, bint has_new_data
) noexcept nogil:
    """Bring the classes up to date with the free `values`, and say if they may have changed."""
    cdef bint matrix_changed = has_new_data, rates_changed = has_new_data
    cdef Py_ssize_t index
    if STATES > 4 and has_new_data:  # a large eigensystem is worth keeping
        matrix_changed = has_other_frequencies(model, frequencies)
    for index in range(model.given.n_parameters):
        if lane_bits(differs(values[index], model.used_values[index])):
            model.used_values[index] = values[index]
            if is_of_matrix(model.given, index):
                matrix_changed = True
            else:
                rates_changed = True
    if matrix_changed:
        for index in range(model.given.n_matrices):
            set_rate_matrix(
                model.matrix + index, model.given, values,
                frequencies + index * model.given.n_states)
    if rates_changed:
        set_site_classes(model.classes, model.given, values)
    return matrix_changed or rates_changed


cdef inline vec time_of(const SiteClass* site_class, vec length) noexcept nogil:
    # Rates below the floor change nothing, and would fill the buffers with slow subnormals.
    return length * larger(site_class.rate, splat(1e-30))


cdef inline void clear_slopes(Model* model) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(model.given.n_site_classes):
        model.classes[k].by_weight = model.classes[k].by_rate = splat(0.0)
    if model.matrix.is_free:
        fill(model.matrix.frequency_slopes, STATES, 0.0)
        for k in range(STATES):
            fill(model.matrix.slopes[k], STATES, 0.0)


cdef inline void model_gradient(Model* model, const vec* values, vec* gradient) noexcept nogil:
    """Add to the gradient by the free values, from the slopes that the classes have gathered."""
    if model.matrix.is_free:
        rate_matrix_gradient(model.matrix, model.given, values, gradient)
    site_class_gradient(model.classes, model.given, values, gradient)


cdef inline void guess_model_variances(
    const Substitution* given, const vec* values, vec tree_length, vec n_sites, vec n_seen,
    vec* variances,
) noexcept nogil:
    """Rates and frequencies are taken for multinomial shares, of the changes and of the sites.

    Of the `n_sites` that evolved, `n_seen` are in the data.
    """
    cdef vec per_site = splat(1.0) / larger(n_seen, splat(1e-9))
    cdef vec per_change = splat(1.0) / (n_sites * tree_length / (1.0 + 0.1 * tree_length) + 4.0)
    cdef Py_ssize_t index
    if given.rate_index >= 0:
        for index in range(given.rate_index, given.rate_index + given.n_rate_classes):
            variances[index] = (values[index] + per_change) * per_change
    if given.frequency_index >= 0:
        for index in range(
                given.frequency_index, given.frequency_index + given.n_frequency_classes):
            variances[index] = (values[index] + per_site) * per_site
    guess_term_variances(
        given, values, tree_length, splat(1.0) / larger(n_sites, splat(1e-9)), variances)
