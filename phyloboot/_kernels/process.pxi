# A substitution model as the engine sees it: which values are fixed, and where the free ones
# stand in the parameter vector.

MAX_LENGTH = 50.0
MIN_ALPHA = 0.005
MAX_ALPHA = 999.0
cdef double MIN_WEIGHT = 1e-9  # of a class of rates or bases; only their ratios count
cdef double MAX_WEIGHT = 1.0
cdef double MAX_INVARIABLE = 1.0 - 1e-6


def shape_parameter(alpha, n_categories):
    """The scale on which the gamma shape is optimised; see categories.pxi."""
    return (1.0 - 1.0 / n_categories) ** (1.0 / alpha)


@cache
def gamma_table(n_categories):
    """For each piece and each category but the last, ln(rate) as a polynomial on [-1/2, 1/2]."""
    offsets = 0.5 * np.cos(np.pi * np.arange(GAMMA_TERMS) / (GAMMA_TERMS - 1))
    places = (np.arange(GAMMA_PIECES)[:, None] + 0.5 + offsets) / GAMMA_PIECES
    log_rates = log_gamma_rates(MIN_ALPHA * (MAX_ALPHA / MIN_ALPHA) ** places.ravel(), n_categories)
    coefficients = np.linalg.solve(
        np.vander(offsets), log_rates[:, :n_categories - 1].reshape(GAMMA_PIECES, GAMMA_TERMS, -1))
    return np.ascontiguousarray(coefficients.transpose(0, 2, 1)).ravel()


@cython.final
cdef class Process:
    """None stands for a free value. Free values are laid out in the order of the arguments.

    `rate_classes` gives the class of each pair of bases, and `rate_weights` each class's rate.
    `frequency_classes` is None unless frequencies are fitted; else each problem brings its own.
    """

    cdef Substitution model
    cdef const double[::1] category_rates
    cdef list lower, upper

    def __cinit__(
        self, rate_classes, rate_weights, bint f84, frequency_classes, Py_ssize_t n_categories,
        alpha, p_invariable,
    ):
        cdef Substitution* model = &self.model
        self.lower, self.upper = [], []
        require(
            len(rate_classes) == 6 and 0 <= min(rate_classes) <= max(rate_classes) < 6, "bad rates")
        model.rate_classes, model.n_rate_classes = rate_classes, max(rate_classes) + 1
        model.f84 = f84
        require(not f84 or model.n_rate_classes == 2, "F84 has two classes of rates")
        model.rate_index = model.frequency_index = model.shape_index = model.invariable_index = -1
        if rate_weights is None:
            model.rate_index = self.free(model.n_rate_classes, MIN_WEIGHT, MAX_WEIGHT)
        else:
            model.rate_weights = (*rate_weights, 0, 0, 0, 0, 0)[:6]
        if frequency_classes is not None:
            require(
                len(frequency_classes) == 4
                and 0 <= min(frequency_classes) <= max(frequency_classes) < 4, "bad frequencies")
            model.frequency_classes = frequency_classes
            model.n_frequency_classes = max(frequency_classes) + 1
            model.frequency_index = self.free(model.n_frequency_classes, MIN_WEIGHT, MAX_WEIGHT)
        require(1 + (alpha is None) <= n_categories <= 1000, "bad number of categories")
        model.n_categories = n_categories
        model.log_min_alpha, model.log_max_alpha = log(MIN_ALPHA), log(MAX_ALPHA)
        if alpha is None:
            model.shape_index = self.free(
                1, shape_parameter(MIN_ALPHA, n_categories),
                shape_parameter(MAX_ALPHA, n_categories))
            self.category_rates = gamma_table(n_categories)
        else:
            self.category_rates = np.exp(log_gamma_rates(np.array([alpha], float), n_categories)[0])
        model.category_rates = &self.category_rates[0]
        if p_invariable is None:
            model.invariable_index = self.free(1, 0.0, MAX_INVARIABLE)
        else:
            model.p_invariable = p_invariable

    cdef Py_ssize_t free(self, Py_ssize_t count, double lower, double upper):
        self.lower += [lower] * count
        self.upper += [upper] * count
        return len(self.lower) - count

    cdef Substitution placed_after(self, Py_ssize_t n_tree_parameters):
        cdef Substitution model = self.model
        model.rate_index += n_tree_parameters * (model.rate_index >= 0)
        model.frequency_index += n_tree_parameters * (model.frequency_index >= 0)
        model.shape_index += n_tree_parameters * (model.shape_index >= 0)
        model.invariable_index += n_tree_parameters * (model.invariable_index >= 0)
        return model
