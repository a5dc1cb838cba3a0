/* Functions that read the same, and give the same bits, in C and in OpenCL.
 *
 * A source asks for them with #include <opdock/math.h>. As the source is, these files are included
 * once for each type, so they have no guards and their names go through OD_NAME. */
#include <opdock/math/bits.h>
