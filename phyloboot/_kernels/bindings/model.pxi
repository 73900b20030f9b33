# A substitution model as the engines take it.

@cython.final
cdef class CompiledModel:
    """An index says where some of the `n_parameters` free values begin, or is -1 if they are fixed.

    `rate_classes` gives the class of each pair of states, and `rate_weights` each class's fixed
    rate. Unless the frequencies are free, each problem brings its own. `terms` has, for each kind
    of rate variation: its letter, its size, its index, its number of free values, its constants.
    """

    cdef Substitution model
    cdef const Engine* engine
    cdef list alive  # what the struct points to

    def __cinit__(
        self, *, Py_ssize_t n_parameters, rate_classes, rate_weights, Py_ssize_t rate_index,
        bint f84, frequency_classes, Py_ssize_t frequency_index, terms,
    ):
        cdef Substitution* model = &self.model
        cdef Py_ssize_t n_states = len(frequency_classes), number
        self.engine, self.alive = one_problem(n_states), []
        model.n_states, model.n_parameters, model.f84 = n_states, n_parameters, f84
        model.rate_index, model.n_rate_classes = rate_index, max(rate_classes) + 1
        model.frequency_index = frequency_index
        model.n_frequency_classes = max(frequency_classes) + 1
        require(
            len(rate_classes) == n_states * (n_states - 1) // 2 and min(rate_classes) >= 0
            and (rate_index >= 0 or len(rate_weights) == model.n_rate_classes)
            and min(frequency_classes) >= 0, "bad classes of rates or frequencies")
        require(not f84 or (n_states == 4 and model.n_rate_classes == 2), "F84 has two rates")
        self.require_within(rate_index, model.n_rate_classes)
        self.require_within(frequency_index, model.n_frequency_classes)
        if engine_states(n_states) > n_states:  # the spare states' pairs join class 0
            square = np.zeros((engine_states(n_states),) * 2)
            square[np.triu_indices(n_states, 1)] = rate_classes
            rate_classes = square[np.triu_indices(len(square), 1)]
        model.rate_classes = <int32_t*>self.kept(rate_classes, np.int32)
        model.rate_weights = <double*>self.kept(rate_weights, np.float64)
        model.frequency_classes = <int32_t*>self.kept(frequency_classes, np.int32)
        cdef Term* listed = <Term*>self.kept(np.zeros(len(terms) * sizeof(Term)), np.uint8)
        for number in range(len(terms)):
            letter, size, index, count, constants = terms[number]
            listed[number] = Term(
                ord(letter), size, index, count, <double*>self.kept(constants, np.float64),
                np.size(constants))
            require(count == 0 or (count > 0 and index >= 0), "a term's free values need an index")
            self.require_within(index, count)
        model.terms, model.n_terms = listed, len(terms)
        require(self.engine.count_site_classes(model), "bad terms of rate variation")

    cdef void* kept(self, values, dtype) except? NULL:
        array = np.array(values, dtype, order="C")
        self.alive.append(array)
        return data_of(array)

    cdef int require_within(self, Py_ssize_t index, Py_ssize_t count) except -1:
        return require(
            index < 0 or index <= self.model.n_parameters - count, "an index is out of range")

    def describe(self, const double[:, ::1] frequencies not None):
        """Without free values: its rate matrices, and each site class's weight, rate and matrix.

        `frequencies` has a row for each matrix.
        """
        cdef Py_ssize_t n_states = self.model.n_states, n_matrices = self.model.n_matrices
        require(
            self.model.n_parameters == 0 and frequencies.shape[0] == n_matrices
            and frequencies.shape[1] == n_states, "the model has free values, or other states")
        matrices = np.empty((n_matrices, n_states, n_states))
        classes = np.empty((self.model.n_site_classes, 3))
        self.engine.describe_model(
            &self.model, &frequencies[0, 0], <double*>data_of(matrices), <double*>data_of(classes))
        return matrices, classes[:, 0], classes[:, 1], classes[:, 2].astype(np.intp)
