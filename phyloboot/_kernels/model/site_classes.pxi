# Rate variation among sites. This is the one kernel file that knows its kinds: everything else
# sees only a list of site classes. Each kind is a term, which changes the list that the terms
# before it made, starting from one class of rate 1. models/rates.py makes the terms.
# A class with a positive rate needs a positive weight, by which fit/root.pxi divides.
#
# G, of `size` classes: the discrete gamma distribution.
#     Fixed, its constants are the rates. Free, they are the least and the greatest ln(alpha), and
#     then for each of some equal pieces between them, and each class but the last, ln(rate) as a
#     polynomial on [-1/2, 1/2]. Its parameter is v = (1 - 1/size)^(1/alpha), in which the
#     likelihood is nearly linear at both ends. On the scale of alpha or its logarithm it is flat
#     there, and optimisers stop on the plateau.
# R, of `size` classes: free rates.
#     Its parameters, or its constants, are the weights and then the rates. Of each, only the
#     ratios count.
# U: the same, but the rates are taken as they are, whatever their mean. A fast class can then speed
#     up without every length's having to follow, which would be a long and bent ridge.
# C: a mixture of `size` profiles, each of which meets every class so far.
#     Its constants are their weights. Matrix 0 has the mean frequencies, and the profiles' follow.
# I: invariable sites, as one more class of rate 0.
#     Its parameter, or its one constant, is their share.

cdef enum:
    GAMMA_HEAD = 2  # constants before the polynomials
    GAMMA_TERMS = 10  # of each polynomial


cdef struct SiteClass:
    vec weight, rate
    RateMatrix* matrix
    vec rate_by_shape  # the slope of a gamma rate by its parameter
    vec by_weight, by_rate  # the slopes of lnL


cdef inline bint is_free_rates(const Term* term) noexcept nogil:
    return term.kind == b"R" or term.kind == b"U"


cdef inline bint count_site_classes(Substitution* given) noexcept nogil:
    """Set how many classes the terms make. Return whether the terms are well formed."""
    cdef const Term* term
    cdef Py_ssize_t number, per_piece
    cdef bint fits
    given.n_site_classes, given.n_matrices, given.has_invariable = 1, 1, False
    for number in range(given.n_terms):
        term, fits = given.terms + number, False
        if term.kind == b"G" and number == 0 and 2 <= term.size <= 1000:
            per_piece = (term.size - 1) * GAMMA_TERMS
            fits = term.n_constants == term.size if term.n_parameters == 0 else (
                term.n_constants > GAMMA_HEAD and (term.n_constants - GAMMA_HEAD) % per_piece == 0)
            given.n_site_classes = term.size
        elif is_free_rates(term) and number == 0 and 2 <= term.size <= 1000:
            fits = max(term.n_parameters, term.n_constants) == 2 * term.size == (
                term.n_parameters + term.n_constants)
            given.n_site_classes = term.size
        elif term.kind == b"C" and given.n_matrices == 1 and 2 <= term.size <= 1000:
            fits = term.n_constants == term.size and term.n_parameters == 0 and (
                given.rate_index < 0 and given.frequency_index < 0)
            given.n_site_classes *= term.size
            given.n_matrices += term.size
        elif term.kind == b"I" and number == given.n_terms - 1:
            fits = term.n_parameters + term.n_constants == 1
            given.n_site_classes += 1
            given.has_invariable = True
        if not fits:
            return False
    return True


cdef inline Py_ssize_t classes_per_profile(const Substitution* given) noexcept nogil:
    return (given.n_site_classes - given.has_invariable) // (given.n_matrices - 1)


cdef inline Py_ssize_t matrix_of_class(const Substitution* given, Py_ssize_t k) noexcept nogil:
    if given.n_matrices == 1 or k == given.n_site_classes - given.has_invariable:
        return 0
    return 1 + k // classes_per_profile(given)


cdef inline bint has_free_weights(const Substitution* given) noexcept nogil:
    cdef Py_ssize_t number
    for number in range(given.n_terms):
        if given.terms[number].n_parameters and given.terms[number].kind != b"G":
            return True
    return False


cdef void set_site_classes(
    SiteClass* classes, const Substitution* given, const vec* values
) noexcept nogil:
    """Set each class's weight and rate from the model's free `values`."""
    cdef const Term* term
    cdef Py_ssize_t number
    classes[0].weight = classes[0].rate = splat(1.0)
    for number in range(given.n_terms):
        term = given.terms + number
        if term.kind == b"G":
            set_gamma(classes, term, values)
        elif is_free_rates(term):
            set_free_rates(classes, term, values)
        elif term.kind == b"C":
            add_profiles(classes, classes_per_profile(given), term)
        elif term.kind == b"I":
            add_invariable(classes, given.n_site_classes - 1, term, values)


cdef void site_class_gradient(
    SiteClass* classes, const Substitution* given, const vec* values, vec* gradient
) noexcept nogil:
    """From the slopes by each class's weight and rate, back through the terms."""
    cdef const Term* term
    cdef Py_ssize_t number
    for number in range(given.n_terms - 1, -1, -1):
        term = given.terms + number
        if term.kind == b"G":
            gamma_gradient(classes, term, gradient)
        elif is_free_rates(term) and term.n_parameters:
            free_rates_gradient(classes, term, values, gradient)
        elif term.kind == b"C":
            profiles_gradient(classes, classes_per_profile(given), term)
        elif term.kind == b"I":
            invariable_gradient(classes, given.n_site_classes - 1, term, gradient)


cdef inline void guess_term_variances(
    const Substitution* given, const vec* values, vec tree_length, vec per_site, vec* variances
) noexcept nogil:
    # Rate variation shows only in sites that change more than once.
    cdef vec rarity = 1.0 + splat(1.0) / (tree_length + 1e-6)
    cdef vec variance = smaller(0.3 * rarity * rarity * per_site, splat(0.1))
    cdef const Term* term
    cdef Py_ssize_t number
    for number in range(given.n_terms):
        term = given.terms + number
        if term.n_parameters and term.kind == b"G":
            variances[term.index] = variance
        elif term.n_parameters and is_free_rates(term):
            guess_free_rate_variances(term, values, tree_length, per_site, variances)
        elif term.n_parameters and term.kind == b"I":
            variances[term.index] = variance * (1.0 - values[term.index])


cdef inline void set_gamma(SiteClass* classes, const Term* term, const vec* values) noexcept nogil:
    cdef Py_ssize_t k
    if term.n_parameters:
        interpolate_gamma(classes, term, values[term.index])
    for k in range(term.size):
        classes[k].weight = splat(1.0 / term.size)
        if not term.n_parameters:
            classes[k].rate = splat(term.constants[k])


cdef inline void interpolate_gamma(SiteClass* classes, const Term* term, vec shape) noexcept nogil:
    cdef Py_ssize_t last = term.size - 1, k, lane, power, piece
    cdef Py_ssize_t n_pieces = (term.n_constants - GAMMA_HEAD) // (last * GAMMA_TERMS)
    cdef double least = term.constants[0], greatest = term.constants[1]
    cdef double pieces_per_unit = n_pieces / (greatest - least)
    cdef vec log_shape = logarithm(shape)
    cdef vec log_alpha = logarithm(logarithm(splat(last / (last + 1.0))) / log_shape)
    cdef vec place = clip((log_alpha - least) * pieces_per_unit, splat(0.0), splat(n_pieces))
    cdef vec place_slope = splat(-pieces_per_unit) / (shape * log_shape)
    cdef const double* coefficients
    cdef double offset, value, slope
    for lane in range(LANES):
        piece = min(<Py_ssize_t>lanes(&place)[lane], n_pieces - 1)
        offset = lanes(&place)[lane] - piece - 0.5
        for k in range(last):
            coefficients = term.constants + GAMMA_HEAD + (piece * last + k) * GAMMA_TERMS
            value, slope = coefficients[0], 0.0
            for power in range(1, GAMMA_TERMS):
                slope = slope * offset + value
                value = value * offset + coefficients[power]
            lanes(&classes[k].rate)[lane] = value
            lanes(&classes[k].rate_by_shape)[lane] = slope
    # The fastest class makes up the mean of 1.
    classes[last].rate, classes[last].rate_by_shape = splat(last + 1.0), splat(0.0)
    for k in range(last):
        classes[k].rate = exponential(classes[k].rate)
        classes[k].rate_by_shape *= classes[k].rate * place_slope
        classes[last].rate -= classes[k].rate
        classes[last].rate_by_shape -= classes[k].rate_by_shape


cdef inline void gamma_gradient(
    const SiteClass* classes, const Term* term, vec* gradient
) noexcept nogil:
    cdef Py_ssize_t k
    if term.n_parameters:
        for k in range(term.size):
            gradient[term.index] += classes[k].by_rate * classes[k].rate_by_shape


cdef inline vec term_value(const Term* term, const vec* values, Py_ssize_t place) noexcept nogil:
    return values[term.index + place] if term.n_parameters else splat(term.constants[place])


cdef struct Totals:
    vec weight, rate  # what the weights and the rates are divided by


cdef inline Totals free_rate_totals(const Term* term, const vec* values) noexcept nogil:
    cdef vec weight = splat(0.0), flow = splat(0.0)
    cdef Py_ssize_t k
    for k in range(term.size):
        weight += term_value(term, values, k)
        flow += term_value(term, values, k) * term_value(term, values, term.size + k)
    return Totals(weight, flow / weight if term.kind == b"R" else splat(1.0))


cdef void set_free_rates(SiteClass* classes, const Term* term, const vec* values) noexcept nogil:
    cdef Totals totals = free_rate_totals(term, values)
    cdef Py_ssize_t k
    for k in range(term.size):
        classes[k].weight = term_value(term, values, k) / totals.weight
        classes[k].rate = term_value(term, values, term.size + k) / totals.rate


cdef void free_rates_gradient(
    const SiteClass* classes, const Term* term, const vec* values, vec* gradient
) noexcept nogil:
    cdef Totals totals = free_rate_totals(term, values)
    cdef const vec* weights = values + term.index
    cdef const vec* rates = weights + term.size
    cdef vec by_all_weights = splat(0.0), by_all_rates = splat(0.0)
    cdef Py_ssize_t k
    for k in range(term.size):
        by_all_weights += classes[k].by_weight * weights[k] / totals.weight
        if term.kind == b"R":
            by_all_rates += classes[k].by_rate * rates[k] / totals.rate
    for k in range(term.size):
        gradient[term.index + k] = (
            classes[k].by_weight - by_all_weights - by_all_rates * (rates[k] / totals.rate - 1.0)
        ) / totals.weight
        gradient[term.index + term.size + k] = (
            classes[k].by_rate - by_all_rates * weights[k] / totals.weight) / totals.rate


cdef void guess_free_rate_variances(
    const Term* term, const vec* values, vec tree_length, vec per_site, vec* variances
) noexcept nogil:
    """As if each site's class were known, and its changes a Poisson count; but blurred."""
    cdef Totals totals = free_rate_totals(term, values)
    cdef vec blur = (1.0 + splat(1.0) / (tree_length + 1e-6)) * per_site, weight, rate
    cdef Py_ssize_t k
    for k in range(term.size):
        weight = values[term.index + k] / totals.weight + per_site
        rate = values[term.index + term.size + k] / totals.rate + 0.01
        variances[term.index + k] = smaller(weight * blur, splat(0.1)) * (
            totals.weight * totals.weight)
        variances[term.index + term.size + k] = smaller(
            rate * blur * (0.2 * rate + splat(1.0) / (tree_length + 1e-6)) / weight,
            rate * rate + 0.1) * (totals.rate * totals.rate)


cdef void add_profiles(SiteClass* classes, Py_ssize_t count, const Term* term) noexcept nogil:
    cdef Py_ssize_t profile, k
    for profile in range(term.size - 1, -1, -1):
        for k in range(count):
            classes[profile * count + k].weight = classes[k].weight * term.constants[profile]
            classes[profile * count + k].rate = classes[k].rate


cdef void profiles_gradient(SiteClass* classes, Py_ssize_t count, const Term* term) noexcept nogil:
    cdef Py_ssize_t profile, k
    for k in range(count):
        classes[k].by_weight *= term.constants[0]
        for profile in range(1, term.size):
            classes[k].by_weight += classes[profile * count + k].by_weight * term.constants[profile]
            classes[k].by_rate += classes[profile * count + k].by_rate


cdef inline void add_invariable(
    SiteClass* classes, Py_ssize_t last, const Term* term, const vec* values
) noexcept nogil:
    """The other classes speed up, so that the mean rate stays 1."""
    cdef vec share = term_value(term, values, 0)
    cdef vec speed = splat(1.0) / (1.0 - share)
    cdef Py_ssize_t k
    classes[last].weight, classes[last].rate = share, splat(0.0)
    for k in range(last):
        classes[k].weight *= 1.0 - share
        classes[k].rate *= speed


cdef inline void invariable_gradient(
    SiteClass* classes, Py_ssize_t last, const Term* term, vec* gradient
) noexcept nogil:
    cdef vec variable = 1.0 - classes[last].weight, speed = splat(1.0) / variable
    cdef vec slope = classes[last].by_weight
    cdef SiteClass* each
    cdef Py_ssize_t k
    for k in range(last):
        each = classes + k
        slope += (each.by_rate * each.rate - each.by_weight * each.weight) * speed
        each.by_rate *= speed
        each.by_weight *= variable
    if term.n_parameters:
        gradient[term.index] = slope
