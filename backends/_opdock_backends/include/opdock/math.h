/* Functions that read the same, and give the same bits, in C and in OpenCL.
 *
 * A source asks for them with one #include <opdock/math.h>. As the source is, these files are
 * included once for each type, so what depends on the type has no guard and is named by OD_NAME. */
#include <opdock/math/bits.h>

/* For values that are floats: within 3 ULP over the whole range, with C's special values. They use
 * only operations that every device rounds correctly, and no lane depends on another. float32 code
 * needs no float64. */
#define od_exp OD_NAME(od_exp)
#define od_exp2 OD_NAME(od_exp2)
#define od_expm1 OD_NAME(od_expm1)
#define od_log OD_NAME(od_log)
#define od_log2 OD_NAME(od_log2)
#define od_log10 OD_NAME(od_log10)
#define od_log1p OD_NAME(od_log1p)
#define od_sin OD_NAME(od_sin)
#define od_cos OD_NAME(od_cos)
#define od_tan OD_NAME(od_tan)
#define od_arcsin OD_NAME(od_arcsin)
#define od_arccos OD_NAME(od_arccos)
#define od_arctan OD_NAME(od_arctan)
#define od_sinh OD_NAME(od_sinh)
#define od_cosh OD_NAME(od_cosh)
#define od_tanh OD_NAME(od_tanh)
#define od_cbrt OD_NAME(od_cbrt)
#define od_erf OD_NAME(od_erf)
#define od_power OD_NAME(od_power)
#define od_arctan2 OD_NAME(od_arctan2)
#define od_hypot OD_NAME(od_hypot)

#if OD_VALUE_IS_FLOAT && OD_FRACTION_BITS == 10 && defined(OD_NATIVE_HALF) && \
    !defined(__OPENCL_VERSION__)
/* Refused on every ISA level, so that an author learns of it without an Arm machine. */
#define OD_NEEDS_FLOAT32 __attribute__((error("it computes in float32: remove OD_NATIVE_HALF")))
OD_NEEDS_FLOAT32 od_vec od_exp(od_vec), od_exp2(od_vec), od_expm1(od_vec), od_log(od_vec),
    od_log2(od_vec), od_log10(od_vec), od_log1p(od_vec), od_sin(od_vec), od_cos(od_vec),
    od_tan(od_vec), od_arcsin(od_vec), od_arccos(od_vec), od_arctan(od_vec), od_sinh(od_vec),
    od_cosh(od_vec), od_tanh(od_vec), od_cbrt(od_vec), od_erf(od_vec), od_power(od_vec, od_vec),
    od_arctan2(od_vec, od_vec), od_hypot(od_vec, od_vec);
#elif OD_VALUE_IS_FLOAT
#include <opdock/math/format.h>
#include <opdock/math/coefficients.h>
#include <opdock/math/exp.h>
#include <opdock/math/log.h>
#include <opdock/math/power.h>
#include <opdock/math/hyperbolic.h>
#include <opdock/math/erf.h>
#include <opdock/math/limbs.h>
#include <opdock/math/angles.h>
#include <opdock/math/arcs.h>
#include <opdock/math/roots.h>
#endif
