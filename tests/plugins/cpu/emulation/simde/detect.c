#include "plugins/cpu/isa.h"

enum isa isa_detect(void) {
    return ISA_AVX512;
}
