# Chooses the instruction set for this processor at import, and loads each engine when first needed.

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))
    #define HAS_AVX512 (HAS_AVX2 && HAS("avx512f") && HAS("avx512dq") && HAS("avx512vl") \\
        && HAS("avx512bw") && HAS("avx512cd"))
    """
    bint HAS_AVX2
    bint HAS_AVX512

INSTRUCTION_SETS = ("baseline",) + ("avx2",) * bool(HAS_AVX2) + ("avx512",) * bool(HAS_AVX512)
instruction_set = os.environ.get("PHYLOBOOT_INSTRUCTION_SET", "").lower() or INSTRUCTION_SETS[
    len(INSTRUCTION_SETS) - 1]
if instruction_set not in INSTRUCTION_SETS:
    raise InputError(
        f"PHYLOBOOT_INSTRUCTION_SET is {instruction_set!r}, but this processor runs only "
        f"{', '.join(INSTRUCTION_SETS)}.")


cdef const Engine* load_engine(str name) except NULL:
    module = import_module(f"phyloboot._kernels.{name}_{instruction_set}")
    return <Engine*>PyCapsule_GetPointer(module.capsule, "phyloboot.Engine")


cdef const Engine* many_problems = load_engine("many_problems_4")
cdef const Engine* one_dna_problem = load_engine("one_problem_4")


cdef Py_ssize_t engine_states(Py_ssize_t n_states) except -1:
    """The fewest that an engine was compiled for, and that are enough."""
    require(2 <= n_states <= 32, "no engine was compiled for that many states")
    return 4 if n_states <= 4 else 8 if n_states <= 8 else 20 if n_states <= 20 else 32


cdef const Engine* one_problem(Py_ssize_t n_states) except NULL:
    if engine_states(n_states) == 4:
        return one_dna_problem
    return load_engine(f"one_problem_{engine_states(n_states)}")
