/* Precedes the source of a reduction. */
#include <opdock/state.h>
