/* Other kernel headers include this, and Lind's sysroot lacks it. */
#include <linux/byteorder/little_endian.h>
