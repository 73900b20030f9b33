/* The vector type of the instruction set being compiled, and the few operations
   on it that Cython cannot spell. Arithmetic is written in Cython. */
#ifndef PHYLOBOOT_VECTOR_H
#define PHYLOBOOT_VECTOR_H

#ifndef LANES /* Defining it tests another width on this processor. */
#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX2__)
#define LANES 4
#else
#define LANES 2
#endif
#endif

/* How many lanes share one problem when they hold its rate categories. */
#define GROUP (LANES < 4 ? LANES : 4)

typedef double vec __attribute__((vector_size(8 * LANES)));
typedef long long mask __attribute__((vector_size(8 * LANES)));
typedef unsigned long long vec_bits __attribute__((vector_size(8 * LANES)));

#define EACH_LANE(value) \
    ({ vec r_ = {0}; for (int i = 0; i < LANES; i++) r_[i] = (value); r_; })

static inline vec splat(double x) { return x - (vec){0}; }
static inline mask less(vec a, vec b) { return (mask)(a < b); }
static inline mask at_most(vec a, vec b) { return (mask)(a <= b); }
static inline mask differs(vec a, vec b) { return (mask)(a != b); }
static inline mask no_lanes(void) { return (mask){0}; }
static inline vec keep(mask m, vec a) { return (vec)(m & (mask)a); }
static inline vec choose(mask m, vec a, vec b) { return (vec)((m & (mask)a) | (~m & (mask)b)); }
static inline vec square_root(vec a) { return EACH_LANE(__builtin_sqrt(a[i])); }
static inline vec partner(vec a, int distance) { return EACH_LANE(a[i ^ distance]); }
static inline vec group_leader(vec a) { return EACH_LANE(a[i & -GROUP]); }

/* floor(log2(a)) for a > 0, and 2^n for whole n in [-1022, 1023]. */
static inline vec binary_exponent(vec a) {
    return (vec)(((vec_bits)a >> 52) | (vec_bits)splat(0x1p52)) - (0x1p52 + 1023);
}
static inline vec power_of_two(vec n) { return (vec)((vec_bits)(n + (0x1p52 + 1023)) << 52); }

/* `larger` and `smaller` give b when either argument is NaN. */
#if LANES == 4 && defined(__AVX2__)
#include <immintrin.h>
static inline int lane_bits(mask m) { return _mm256_movemask_pd((__m256d)m); }
static inline vec larger(vec a, vec b) { return _mm256_max_pd(a, b); }
static inline vec smaller(vec a, vec b) { return _mm256_min_pd(a, b); }
#else
static inline int lane_bits(mask m) {
    long long bits = 0;
    for (int i = 0; i < LANES; i++) bits |= m[i] & (1 << i);
    return (int)bits;
}
static inline vec larger(vec a, vec b) { return choose(less(b, a), a, b); }
static inline vec smaller(vec a, vec b) { return choose(less(a, b), a, b); }
#endif

/* Single precision, with twice as many lanes, for the tree search. */
typedef float fvec __attribute__((vector_size(8 * LANES)));
typedef int fvec_bits __attribute__((vector_size(8 * LANES)));
typedef float half_fvec __attribute__((vector_size(4 * LANES)));

static inline fvec single(double x) { return (float)x - (fvec){0}; }
static inline int any_below(fvec a, float limit) {
    fvec_bits below = a < limit;
    return lane_bits(less(splat(0), (vec)(((vec_bits)below | (vec_bits)below << 32) >> 2)));
}
static inline fvec single_exponent(fvec a) {
    return __builtin_convertvector(((fvec_bits)a >> 23) - 127, fvec);
}
static inline fvec single_power_of_two(fvec n) {
    return (fvec)((__builtin_convertvector(n, fvec_bits) + 127) << 23);
}
/* The two halves, added in double precision. */
static inline vec widened(fvec a) {
    union { fvec whole; half_fvec halves[2]; } u = {a};
    return __builtin_convertvector(u.halves[0], vec) + __builtin_convertvector(u.halves[1], vec);
}

/* Slow categories underflow in single precision, and some processors take long over that. */
#if defined(__x86_64__)
#include <xmmintrin.h>
static inline unsigned flush_subnormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8000);
    return mode;
}
static inline void restore_subnormals(unsigned mode) { _mm_setcsr(mode); }
#else
static inline unsigned flush_subnormals(void) { return 0; }
static inline void restore_subnormals(unsigned mode) { (void)mode; }
#endif

/* Buffers share an allocation, so AddressSanitizer needs a poisoned gap after each. */
#ifdef SANITIZE
#include <sanitizer/asan_interface.h>
#define GAP 512
static inline void poison(void *start, size_t size) { ASAN_POISON_MEMORY_REGION(start, size); }
#else
#define GAP 0
static inline void poison(void *start, size_t size) { (void)start, (void)size; }
#endif

#endif
