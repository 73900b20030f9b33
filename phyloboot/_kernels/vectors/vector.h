/* The vector types of the engine being compiled, and the few operations on them that Cython
   cannot spell. Arithmetic is written in Cython. */
#ifndef PHYLOBOOT_VECTOR_H
#define PHYLOBOOT_VECTOR_H

#ifndef WIDTH /* Doubles in a register. Defining it tests another width on this processor. */
#if defined(__AVX512F__)
#define WIDTH 8
#elif defined(__AVX2__)
#define WIDTH 4
#else
#define WIDTH 2
#endif
#endif

#if defined(__x86_64__)
#include <immintrin.h>
#endif

typedef double wide __attribute__((vector_size(8 * WIDTH)));
typedef long long wide_mask __attribute__((vector_size(8 * WIDTH)));

static inline int wide_bits(wide_mask m) {
#if WIDTH == 4 && defined(__AVX2__)
    return _mm256_movemask_pd((__m256d)m);
#else
    long long bits = 0;
    for (int i = 0; i < WIDTH; i++) bits |= m[i] & (1 << i);
    return (int)bits;
#endif
}

/* A `vec` has a number for each of LANES problems, and a `strip` is STRIP of them in a row.
   `larger` and `smaller` give b when either argument is NaN. */
#ifdef MANY_PROBLEMS

#define LANES WIDTH
#define STRIP 1
typedef wide vec;
typedef wide strip;
typedef wide_mask mask;

static inline vec splat(double x) { return x - (vec){0}; }
static inline mask less(vec a, vec b) { return (mask)(a < b); }
static inline mask at_most(vec a, vec b) { return (mask)(a <= b); }
static inline mask differs(vec a, vec b) { return (mask)(a != b); }
static inline vec keep(mask m, vec a) { return (vec)(m & (mask)a); }
static inline vec choose(mask m, vec a, vec b) { return (vec)((m & (mask)a) | (~m & (mask)b)); }
static inline int lane_bits(mask m) { return wide_bits(m); }
static inline vec square_root(vec a) {
    for (int i = 0; i < LANES; i++) a[i] = __builtin_sqrt(a[i]);
    return a;
}
#if WIDTH == 4 && defined(__AVX2__)
static inline vec larger(vec a, vec b) { return _mm256_max_pd(a, b); }
static inline vec smaller(vec a, vec b) { return _mm256_min_pd(a, b); }
#else
static inline vec larger(vec a, vec b) { return choose(less(b, a), a, b); }
static inline vec smaller(vec a, vec b) { return choose(less(a, b), a, b); }
#endif
static inline strip exchanged(strip a, int pattern) { return (void)pattern, a; }
static inline vec strip_sum(strip a) { return a; }
static inline vec strip_least(strip a) { return a; }
static inline vec first_of(strip a) { return a; }
static inline strip strip_larger(strip a, strip b) { return larger(a, b); }
static inline strip strip_smaller(strip a, strip b) { return smaller(a, b); }

#else

#define LANES 1
#define STRIP (WIDTH < 4 ? WIDTH : 4)
#if STATES % 4
#error "The states must fill whole strips of four."
#endif
typedef double vec;
typedef double strip __attribute__((vector_size(8 * STRIP), aligned(8)));
typedef long long strip_mask __attribute__((vector_size(8 * STRIP)));
typedef long long mask;

static inline vec splat(double x) { return x; }
static inline mask less(vec a, vec b) { return -(mask)(a < b); }
static inline mask at_most(vec a, vec b) { return -(mask)(a <= b); }
static inline mask differs(vec a, vec b) { return -(mask)(a != b); }
static inline vec keep(mask m, vec a) { return m ? a : 0.0; }
static inline vec choose(mask m, vec a, vec b) { return m ? a : b; }
static inline int lane_bits(mask m) { return m & 1; }
static inline vec square_root(vec a) { return __builtin_sqrt(a); }
static inline vec larger(vec a, vec b) { return a > b ? a : b; }
static inline vec smaller(vec a, vec b) { return a < b ? a : b; }
/* Entry i takes the place of entry i ^ pattern. Two steps, as swapping halves is the dearer. */
static inline strip exchanged(strip a, int pattern) {
#if STRIP == 4 && defined(__AVX2__)
    if (pattern & 2) a = _mm256_permute2f128_pd(a, a, 1);
    if (pattern & 1) a = _mm256_permute_pd(a, 5);
    return a;
#else
    strip moved;
    for (int i = 0; i < STRIP; i++) moved[i] = a[i ^ pattern];
    return moved;
#endif
}
static inline vec strip_sum(strip a) {
    return STRIP == 2 ? a[0] + a[1] : (a[0] + a[STRIP - 2]) + (a[1] + a[STRIP - 1]);
}
static inline vec strip_least(strip a) {
    return smaller(smaller(a[0], a[1]), smaller(a[STRIP - 2], a[STRIP - 1]));
}
static inline vec first_of(strip a) { return a[0]; }
#if STRIP == 4 && defined(__AVX2__)
static inline strip strip_larger(strip a, strip b) { return _mm256_max_pd(a, b); }
static inline strip strip_smaller(strip a, strip b) { return _mm256_min_pd(a, b); }
#else
static inline strip pick(strip_mask m, strip a, strip b) {
    return (strip)((m & (strip_mask)a) | (~m & (strip_mask)b));
}
static inline strip strip_larger(strip a, strip b) { return pick((strip_mask)(a > b), a, b); }
static inline strip strip_smaller(strip a, strip b) { return pick((strip_mask)(a < b), a, b); }
#endif

#endif

static inline mask no_lanes(void) { return (mask){0}; }
static inline strip strip_of(double x) { return x - (strip){0}; }
static inline strip repeated(vec a) { return a - (strip){0}; }

/* floor(log2(a)) for a > 0, and 2^n for whole n in [-1022, 1023]. */
typedef unsigned long long strip_bits __attribute__((vector_size(sizeof(strip))));
static inline strip binary_exponents(strip a) {
    return (strip)(((strip_bits)a >> 52) | (strip_bits)strip_of(0x1p52)) - (0x1p52 + 1023);
}
static inline strip powers_of_two(strip n) {
    return (strip)((strip_bits)(n + (0x1p52 + 1023)) << 52);
}

/* Single precision, with a pattern in each lane, for the tree search. */
typedef float fvec __attribute__((vector_size(8 * WIDTH)));
typedef int fvec_bits __attribute__((vector_size(8 * WIDTH)));
typedef float half_fvec __attribute__((vector_size(4 * WIDTH)));

static inline fvec single(double x) { return (float)x - (fvec){0}; }
/* An entry of a matrix that multiplies every lane. A small matrix is quickest with each entry
   repeated in a whole vector. A large one would then overflow the first cache. */
#if STATES == 4
typedef fvec fentry;
static inline fentry entry_of(double x) { return single(x); }
#else
typedef float fentry;
static inline fentry entry_of(double x) { return (float)x; }
#endif
static inline wide no_sums(void) { return (wide){0}; }
static inline int any_below(fvec a, float limit) {
    wide_mask below = (wide_mask)(a < limit);
    return wide_bits(below != 0);
}
static inline fvec single_exponent(fvec a) {
    return __builtin_convertvector(((fvec_bits)a >> 23) - 127, fvec);
}
static inline fvec single_power_of_two(fvec n) {
    return (fvec)((__builtin_convertvector(n, fvec_bits) + 127) << 23);
}
/* The two halves, added in double precision. */
static inline wide widened(fvec a) {
    union { fvec whole; half_fvec halves[2]; } u = {a};
    return __builtin_convertvector(u.halves[0], wide) + __builtin_convertvector(u.halves[1], wide);
}

/* Slow classes underflow in single precision, and some processors take long over that. */
#if defined(__x86_64__)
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
