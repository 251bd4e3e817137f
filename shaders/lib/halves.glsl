// The nearest F16, with ties to even. Vulkan leaves the rounding of its own conversions open.
uint round_to_half(float x) {
    uint bits = floatBitsToUint(x), size = bits & 0x7FFFFFFF, result;
    if (size > 0x7F800000)
        result = 0x7E00;
    else if (size < 0x38800000)
        result = uint(roundEven(abs(x) * 16777216));
    else
        result = min((size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13, 0x7C00);
    return result | bits >> 16 & 0x8000;
}

// Dividing by 2 to this power brings a magnitude of any size near the top of F16's range.
int half_exponent(float largest) {
    return max(int(floatBitsToUint(largest) >> 23 & 0xFF) - 127 - 14, -126);
}

void store_half(uint64_t at, float x) {
    Half(at).value = uint16_t(round_to_half(x));
}
