# The likelihood engine, compiled once for each instruction set.

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from phyloboot._kernels.structs cimport (
    CONVERGED, DENSE_LIMIT, FINISHED_BY_BRENT, GAMMA_PIECES, GAMMA_TERMS, N_STATE_SETS, PRECISION,
    RELATIVE_PRECISION, STALLED, STOPPED_EARLY, Batch, Engine, Node, Objective, Outcome, Program,
    Random, Rows, Search, Slot, Substitution, next_bits, precision_of, row_of,
)

include "vector.pxi"
include "workspace.pxi"
include "substitution.pxi"
include "categories.pxi"
include "pruning.pxi"
include "root.pxi"
include "likelihood.pxi"
include "stopping.pxi"
include "curvature.pxi"
include "newton.pxi"
include "first_step.pxi"
include "line_search.pxi"
include "brent.pxi"
include "saturation.pxi"
include "batch.pxi"
include "graph.pxi"
include "screening.pxi"
include "climbing.pxi"
include "search.pxi"

cdef Engine engine = Engine(evaluate, maximize, search, workspace_bytes)
capsule = PyCapsule_New(&engine, "phyloboot.Engine", NULL)
