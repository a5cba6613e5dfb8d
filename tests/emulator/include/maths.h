// Bit manipulation and CUDA's mathematical functions, from the compiler's builtins.
#pragma once

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (x >> bit & 1);
  return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

#define EMU_REINTERPRET(name, From, To) \
  inline To name(From x) { return __builtin_bit_cast(To, x); }
EMU_REINTERPRET(__float_as_int, float, int)
EMU_REINTERPRET(__float_as_uint, float, unsigned)
EMU_REINTERPRET(__int_as_float, int, float)
EMU_REINTERPRET(__uint_as_float, unsigned, float)
EMU_REINTERPRET(__double_as_longlong, double, long long)
EMU_REINTERPRET(__longlong_as_double, long long, double)

// Each function comes as name(double), name(float) and namef(float).
#define EMU_FUNCTION(name, parameters, arguments)                                 \
  inline double name parameters(double) { return __builtin_##name arguments; }    \
  inline float name parameters(float) { return __builtin_##name##f arguments; }   \
  inline float name##f parameters(float) { return __builtin_##name##f arguments; }
#define EMU_ONE(T) (T x)
#define EMU_TWO(T) (T x, T y)
#define EMU_THREE(T) (T x, T y, T z)
#define EMU_WITH_EXPONENT(T) (T x, int exponent)
#define EMU_WITH_EXPONENT_OUT(T) (T x, int* exponent)
#define EMU_UNARY(name) EMU_FUNCTION(name, EMU_ONE, (x))
#define EMU_BINARY(name) EMU_FUNCTION(name, EMU_TWO, (x, y))

EMU_UNARY(fabs) EMU_UNARY(sqrt) EMU_UNARY(cbrt) EMU_UNARY(sin) EMU_UNARY(cos) EMU_UNARY(acos)
EMU_UNARY(exp) EMU_UNARY(exp2) EMU_UNARY(expm1) EMU_UNARY(log) EMU_UNARY(log2) EMU_UNARY(log1p)
EMU_UNARY(floor) EMU_UNARY(ceil) EMU_UNARY(trunc) EMU_UNARY(rint) EMU_UNARY(round)
EMU_BINARY(fmin) EMU_BINARY(fmax) EMU_BINARY(pow) EMU_BINARY(copysign) EMU_BINARY(nextafter) EMU_BINARY(hypot)
EMU_FUNCTION(fma, EMU_THREE, (x, y, z))
EMU_FUNCTION(ldexp, EMU_WITH_EXPONENT, (x, exponent))
EMU_FUNCTION(scalbn, EMU_WITH_EXPONENT, (x, exponent))
EMU_FUNCTION(frexp, EMU_WITH_EXPONENT_OUT, (x, exponent))

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrt(float x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
inline float __expf(float x) { return exp(x); }
inline float __logf(float x) { return log(x); }
inline float __cosf(float x) { return cos(x); }
inline float __fdividef(float x, float y) { return x / y; }
template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }

// These round once each and are never fused with their neighbours, hence not inlined.
#define EMU_ROUNDED(name, T, parameters, result) \
  __attribute__((noinline)) inline T name parameters(T) { return result; }
EMU_ROUNDED(__fadd_rn, float, EMU_TWO, x + y)
EMU_ROUNDED(__fsub_rn, float, EMU_TWO, x - y)
EMU_ROUNDED(__fmul_rn, float, EMU_TWO, x * y)
EMU_ROUNDED(__fmaf_rn, float, EMU_THREE, fma(x, y, z))
EMU_ROUNDED(__dadd_rn, double, EMU_TWO, x + y)
EMU_ROUNDED(__dsub_rn, double, EMU_TWO, x - y)
EMU_ROUNDED(__dmul_rn, double, EMU_TWO, x * y)
EMU_ROUNDED(__fma_rn, double, EMU_THREE, fma(x, y, z))

inline float __double2float_ru(double x) { return float(x) < x ? nextafter(float(x), __builtin_inff()) : float(x); }
inline float __double2float_rd(double x) { return -__double2float_ru(-x); }

// CUDA's overloads and no more: min(int, long long) is ambiguous there too.
#define EMU_MIN_MAX(A, B, Result)                                                     \
  inline Result min(A a, B b) { return (Result)b < (Result)a ? (Result)b : (Result)a; } \
  inline Result max(A a, B b) { return (Result)a < (Result)b ? (Result)b : (Result)a; }
#define EMU_INTEGER_MIN_MAX(T)                       \
  EMU_MIN_MAX(T, T, T)                               \
  EMU_MIN_MAX(T, unsigned T, unsigned T)             \
  EMU_MIN_MAX(unsigned T, T, unsigned T)             \
  EMU_MIN_MAX(unsigned T, unsigned T, unsigned T)    \
  inline T abs(T x) { return x < 0 ? -x : x; }
EMU_INTEGER_MIN_MAX(int)
EMU_INTEGER_MIN_MAX(long)
EMU_INTEGER_MIN_MAX(long long)

#define EMU_REAL_MIN_MAX(A, B, Result)                                \
  inline Result min(A a, B b) { return fmin(Result(a), Result(b)); }  \
  inline Result max(A a, B b) { return fmax(Result(a), Result(b)); }
EMU_REAL_MIN_MAX(float, float, float)
EMU_REAL_MIN_MAX(float, double, double)
EMU_REAL_MIN_MAX(double, float, double)
EMU_REAL_MIN_MAX(double, double, double)
inline float abs(float x) { return fabs(x); }
inline double abs(double x) { return fabs(x); }
