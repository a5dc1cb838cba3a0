/* Functions that read the same, and give the same bits, in C and in OpenCL.
 *
 * A source asks for them with one #include <opdock/math.h>. As the source is, these files are
 * included once for each type, so what depends on the type has no guard and is named by OD_NAME. */
#include <opdock/math/bits.h>

/* For values that are floats: within 3 ULP over the whole range, with C's special values. They use
 * only operations that every device rounds correctly, and no lane depends on another. float32 code
 * needs no float64 and never divides. */
#define od_exp OD_NAME(od_exp)
#define od_log OD_NAME(od_log)
#define od_tanh OD_NAME(od_tanh)
#define od_sin OD_NAME(od_sin)
#define od_cos OD_NAME(od_cos)
#define od_power OD_NAME(od_power)

#if OD_VALUE_IS_FLOAT && OD_FRACTION_BITS == 10 && defined(OD_NATIVE_HALF) && \
    !defined(__OPENCL_VERSION__)
/* Refused on every ISA level, so that an author learns of it without an Arm machine. */
#define OD_NEEDS_FLOAT32 __attribute__((error("it computes in float32: remove OD_NATIVE_HALF")))
OD_NEEDS_FLOAT32 od_vec od_exp(od_vec), od_log(od_vec), od_tanh(od_vec), od_sin(od_vec),
    od_cos(od_vec), od_power(od_vec, od_vec);
#elif OD_VALUE_IS_FLOAT
#include <opdock/math/format.h>
#include <opdock/math/coefficients.h>
#include <opdock/math/exp.h>
#include <opdock/math/log.h>
#include <opdock/math/tanh.h>
#include <opdock/math/limbs.h>
#include <opdock/math/sine.h>
#include <opdock/math/power.h>
#endif
