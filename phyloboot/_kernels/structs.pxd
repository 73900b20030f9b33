# What `_core` and the engine of each instruction set pass to each other.
# Bases are in the order A, C, G, T, and pairs of them AC, AG, AT, CG, CT, GT.

from libc.stdint cimport int32_t, uint8_t, uint64_t

cdef enum:
    N_STATE_SETS = 16
    GAMMA_PIECES = 32  # of the table of category rates, equally wide in ln(alpha)
    GAMMA_TERMS = 10  # of each piece's polynomial
    DENSE_LIMIT = 100  # most parameters for which a whole curvature matrix is kept


cdef struct Node:
    # One operation of the pruning: join two children, then pass along a branch.
    int32_t left, right  # children; -1 at a tip
    int32_t branch  # -1 at the root, and where a polytomy was split up
    int32_t first, end  # its slots
    int32_t rescale


cdef struct Slot:
    # One distinct column of the tips below a node; columns that repeat share it.
    # At a tip, `left` is the state set. The root has one slot for each pattern.
    int32_t left, right


cdef struct Program:
    # A tree compiled against a pattern table.
    Py_ssize_t n_taxa, n_branches, n_nodes, n_slots, n_patterns
    const int32_t* parents  # of the tree as given: tips first, children before parents
    const Node* nodes  # in post-order
    const Slot* slots
    const int32_t* order  # the patterns, sorted by their slot in the root's right child
    const uint8_t* shared_states  # per pattern: the bases that every tip allows
    bint clock, rescaled


cdef struct Substitution:
    # Each `*_index` is a position in the parameter vector, or -1 for fixed values.
    # Free rates and frequencies are weights of classes, and only their ratios count.
    Py_ssize_t rate_index, n_rate_classes
    int32_t[6] rate_classes
    double[6] rate_weights
    bint f84  # class 1 is what transitions get on top of class 0
    Py_ssize_t frequency_index, n_frequency_classes
    int32_t[4] frequency_classes
    Py_ssize_t shape_index, n_categories
    const double* category_rates  # fixed rates, or with a free shape the table of gamma.pxi
    double log_min_alpha, log_max_alpha
    Py_ssize_t invariable_index
    double p_invariable


cdef struct Objective:
    # Parameters: first those of the tree, then the model's. The tree's are branch lengths
    # or, under a clock, each inner node's age as a fraction of its parent's and the root's age.
    Program program
    Substitution model
    Py_ssize_t n_parameters, n_tree_parameters
    const double* lower
    const double* upper
    bint spread  # lanes hold one problem's rate categories, not different problems


cdef struct Rows:
    # A matrix of which each row serves `share` problems in succession.
    const double* data
    Py_ssize_t width
    unsigned int share


cdef inline const double* row_of(const Rows* rows, Py_ssize_t problem) noexcept nogil:
    return rows.data + (<unsigned int>problem // rows.share) * rows.width


cdef enum Outcome:
    CONVERGED, STOPPED_EARLY, FINISHED_BY_BRENT, STALLED


cdef struct Batch:
    # Many problems over one objective. Outputs are indexed by problem.
    Py_ssize_t n_problems
    const int32_t* problems  # which of them to work on
    Rows weights, frequencies, starts
    Rows covariances  # inverse curvature at each start; data is NULL for a cold start
    Rows scores  # at each warm start, each pattern's gradient; data may be NULL
    bint brent
    double slack  # stop once less than this is left to gain; 0 to converge
    double doubt  # until a fit has converged, this much more may be left than it seems
    const double* hopeless_below  # stop when this cannot be reached; may be NULL
    const double* safe_above  # stop when this is passed; may be NULL
    double* parameters
    double* log_likelihoods
    double* ceilings  # what each log-likelihood might still rise to
    uint8_t* outcomes
    double* gradients  # these three are for `evaluate`, and may be NULL
    double* variances
    double* pattern_log_likelihoods
    int (*poll)() except -1 nogil  # raises when the work is to be abandoned


cdef extern from *:
    const double PRECISION "1e-8"
    const double RELATIVE_PRECISION "1e-15"


cdef inline double precision_of(double log_likelihood) noexcept nogil:
    """A fit has converged when less than this is left to gain."""
    return PRECISION if -RELATIVE_PRECISION * log_likelihood < PRECISION else (
        -RELATIVE_PRECISION * log_likelihood)


cdef struct Random:
    # xoshiro256+ (Blackman & Vigna 2021), seeded from a NumPy stream. It runs inline,
    # where a call into NumPy's generator would cost more than all the rest of a draw.
    uint64_t a, b, c, d


cdef inline uint64_t next_bits(Random* random) noexcept nogil:
    cdef uint64_t bits = random.a + random.d, shifted = random.b << 17
    random.c ^= random.a
    random.d ^= random.b
    random.b ^= random.c
    random.a ^= random.d
    random.c ^= shifted
    random.d = random.d << 45 | random.d >> 19
    return bits


cdef struct Search:
    # One call of the tree search. The tree is laid out as graph.pxi says, and changed in place.
    const uint8_t* states  # (taxa, patterns)
    int32_t* neighbours
    double* lengths
    Random random
    Py_ssize_t n_smoothings, n_kicks, kick_size
    bint climbs  # examine every node, and not only those that kicks disturb
    double n_sites, value
    Py_ssize_t n_moves


cdef struct Engine:
    int (*evaluate)(const Objective*, Batch*) except -1 nogil
    int (*maximize)(const Objective*, Batch*) except -1 nogil
    int (*search)(const Objective*, Batch*, Search*) except -1 nogil
    size_t (*workspace_bytes)(const Objective*) noexcept nogil
