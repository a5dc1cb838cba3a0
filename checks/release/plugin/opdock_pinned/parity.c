#define OD_STATE(field) field(od_value, bits)
OD_START(state) { state->bits = 0; }
OD_FOLD(state, x) { state->bits ^= x; }
OD_JOIN(state, other) { state->bits ^= other->bits; }
OD_FINISH(state) { return state->bits; }
