#include "plugins/cpu/convert.h"

#include "plugins/cpu/product/product.h"

#include <string.h>

void convert_row(enum isa isa, tare_type to_type, void *to, tare_type from_type, const void *from,
                 int64_t count) {
    if (to_type == from_type)
        memcpy(to, from, count * type_bytes(to_type));
    else if (to_type == TARE_TYPE_F32)
        weights_decode(isa, from_type, to, from, count);
    else
        ISA_SELECT(isa, row_encode)(to_type, to, from, count);
}
