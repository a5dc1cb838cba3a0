/* A bool arrives as all ones or all zeros, so it needs no case of its own. */
#if defined(OP_BITWISE_AND)
OD_ELEMENTWISE(a, b) { return a & b; }
#elif defined(OP_BITWISE_OR)
OD_ELEMENTWISE(a, b) { return a | b; }
#elif defined(OP_BITWISE_XOR)
OD_ELEMENTWISE(a, b) { return a ^ b; }
#else
OD_ELEMENTWISE(x) { return ~x; }
#endif
