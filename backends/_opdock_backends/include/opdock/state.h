/* What the source of a reduction is written with, in C and OpenCL alike. It precedes the source.
 *
 * The source defines OD_STATE(field) as its fields, and then the four functions, on one element. */

#ifndef OD_START
#define od_state OD_NAME(od_state)
#define od_out_value OD_NAME(od_out_value)
#define OD_UNUSED __attribute__((unused))
#define OD_FIELD(type, name) type name;

#define OD_START(state) \
  typedef struct {      \
    OD_STATE(OD_FIELD)  \
  } od_state;           \
  OD_INLINE void OD_NAME(od_start)(od_state * state, const od_params *params OD_UNUSED)
#define OD_FOLD(state, x)                                                                          \
  OD_INLINE void OD_NAME(od_fold_one)(od_state * state, od_value x, int64_t OD_POSITION OD_UNUSED, \
                                      const od_params *params OD_UNUSED)
#define OD_JOIN(state, other)                                              \
  OD_INLINE void OD_NAME(od_join)(od_state * state, const od_state *other, \
                                  const od_params *params OD_UNUSED)
#define OD_FINISH(state)                                                                    \
  OD_INLINE od_out_value OD_NAME(od_finish)(od_state * state, uint8_t *od_unsure OD_UNUSED, \
                                            const od_params *params OD_UNUSED)
/* Without OD_MAY_ASK_AGAIN nobody would hear it, so it then names something undeclared. */
#define od_ask_again(unsure) \
  (*OD_PASTE(OD_PASTE(od_needs_, OD_MAY_ASK_AGAIN), _defined) |= (bool)(unsure))
#define od_needs__defined od_unsure
#define od_needs_1_defined od_unsure
/* A larger one is folded where it lies in memory. */
#define OD_IS_LARGE(size) ((size) > 64)

#ifdef __OPENCL_VERSION__
#define int8_t char
#define uint8_t uchar
#define int16_t short
#define uint16_t ushort
#define int32_t int
#define uint32_t uint
#define int64_t long
#define uint64_t ulong
#else
/* A state that is not large takes at most so many elements by OD_FOLD, and before any OD_JOIN. */
#define OD_MAX_FOLDS OD_BATCH
#endif
#endif

#undef OD_STATE
#undef OD_MAY_ASK_AGAIN
#undef OD_POSITION
#if OD_HAS_POSITIONS
#define OD_POSITION position
#else
#define OD_POSITION od_undeclared_position
#endif

#if OD_OUT_IS_FLOAT && OD_OUT_BITS == 16
typedef float od_out_value;
#elif OD_OUT_IS_BOOL
typedef bool od_out_value;
#else
typedef OD_OUT_TYPE od_out_value;
#endif
