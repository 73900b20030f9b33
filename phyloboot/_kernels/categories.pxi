# Rate categories: discrete gamma and invariable sites.
#
# A free gamma shape is optimised as v = (1 - 1/K)^(1/alpha) for K categories. The likelihood
# is nearly linear in v at both ends. On the scale of alpha or its logarithm it is flat
# there, and optimisers stop on the plateau.

cdef void interpolate_gamma(Workspace* w, vec shape) noexcept nogil:
    """Set each category's rate and its slope by v, from the table of their logarithms."""
    cdef const Substitution* model = w.model
    cdef Py_ssize_t last = model.n_categories - 1, category, lane, term
    cdef double pieces_per_unit = GAMMA_PIECES / (model.log_max_alpha - model.log_min_alpha)
    cdef vec log_shape = logarithm(shape)
    cdef vec log_alpha = logarithm(logarithm(splat(last / (last + 1.0))) / log_shape)
    cdef vec place = clip(
        (log_alpha - model.log_min_alpha) * pieces_per_unit, splat(0.0), splat(GAMMA_PIECES))
    cdef vec place_slope = splat(-pieces_per_unit) / (shape * log_shape)
    cdef const double* coefficients
    cdef double offset, value, slope
    cdef Py_ssize_t piece
    for lane in range(LANES):
        piece = min(<Py_ssize_t>lanes(&place)[lane], GAMMA_PIECES - 1)
        offset = lanes(&place)[lane] - piece - 0.5
        for category in range(last):
            coefficients = model.category_rates + (piece * last + category) * GAMMA_TERMS
            value, slope = coefficients[0], 0.0
            for term in range(1, GAMMA_TERMS):
                slope = slope * offset + value
                value = value * offset + coefficients[term]
            lanes(w.gamma_rates + category)[lane] = value
            lanes(w.gamma_slopes + category)[lane] = slope
    # The fastest category makes up the mean of 1.
    w.gamma_rates[last] = splat(last + 1.0)
    w.gamma_slopes[last] = splat(0.0)
    for category in range(last):
        w.gamma_rates[category] = exponential(w.gamma_rates[category])
        w.gamma_slopes[category] *= w.gamma_rates[category] * place_slope
        w.gamma_rates[last] -= w.gamma_rates[category]
        w.gamma_slopes[last] -= w.gamma_slopes[category]


cdef void set_categories(Workspace* w, const vec* point) noexcept nogil:
    """Set the rate and the share of sites that each pass over the tree stands for."""
    cdef const Substitution* model = w.model
    cdef Py_ssize_t category, lane, k
    if model.shape_index >= 0:
        interpolate_gamma(w, point[model.shape_index])
    else:
        for category in range(model.n_categories):
            w.gamma_rates[category] = splat(model.category_rates[category])
    w.p_invariable = splat(model.p_invariable)
    if model.invariable_index >= 0:
        w.p_invariable = point[model.invariable_index]
    cdef vec variable = 1.0 - w.p_invariable
    cdef vec speed = splat(1.0) / variable, rate, slope, used
    for k in range(w.n_passes):
        rate, slope, used = w.gamma_rates[k], w.gamma_slopes[k], splat(1.0)
        if w.spread > 1:
            for lane in range(LANES):
                category = k * GROUP + lane % GROUP
                lanes(&used)[lane] = category < model.n_categories
                category = min(category, model.n_categories - 1)
                lanes(&rate)[lane] = lanes(w.gamma_rates + category)[lane]
                lanes(&slope)[lane] = lanes(w.gamma_slopes + category)[lane]
        # Rates below the floor change nothing, and would fill the buffers with slow subnormals.
        w.pass_rates[k] = larger(rate, splat(1e-30)) * speed
        w.pass_slopes[k] = slope * speed
        w.pass_shares[k] = used * variable * (1.0 / model.n_categories)
