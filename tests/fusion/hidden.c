/* Only a preprocessor could tell which name this declares. */
#define DECLARE(name) \
  static inline float name(void) { return AMOUNT; }
DECLARE(amount)
OD_ELEMENTWISE(x) { return x + amount(); }
