// The unary operators, to a few units in the last place. Vulkan promises far less of exp and tanh.

float power_of_two(int exponent) {
    return intBitsToFloat((exponent + 127) << 23);
}

// exp(r) - 1, for |r| up to 0.35.
float small_exponential(float r) {
    float series = 1.0 / 24 + r * (1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040)));
    return r + r * r * (0.5 + r * (1.0 / 6 + r * series));
}

float exponential(float x) {
    float bounded = clamp(x, -104, 89), twos = roundEven(bounded * 1.44269504);
    // The first part of ln 2 has few bits, so its product is exact.
    precise float r = (bounded - twos * 0.693359375) + twos * 2.12194440e-4;
    float series = small_exponential(r);
    int first = int(twos) >> 1;
    precise float result = (1 + series) * power_of_two(first) * power_of_two(int(twos) - first);
    return is_nan(x) ? x : result;
}

// The normal distribution's upper tail, given exp(-x * x / 2). Abramowitz and Stegun, 7.1.26.
float normal_tail(float x, float density) {
    float t = 1 / (1 + 0.3275911 * 0.707106781 * x);
    float series = 1.421413741 + t * (-1.453152027 + t * 1.061405429);
    return 0.5 * t * (0.254829592 + t * (-0.284496736 + t * series)) * density;
}

// Near 0, where the exponential would cancel: Lambert's continued fraction.
float small_tanh(float x) {
    float square = x * x;
    return x - x * square * (315 + 14 * square) / (945 + square * (420 + 15 * square));
}

// All share one exponential, which keeps the code short.
float activate(uint op, float x) {
    float power = op == OP_EXP || op == OP_ELU ? x
                  : op == OP_GELU      ? -0.5 * x * x
                  : op == OP_GELU_TANH ? -1.59576912 * x * (1 + 0.044715 * x * x)
                  : op == OP_TANH      ? -2 * abs(x)
                                       : -x;
    float y = exponential(power);
    if (op == OP_RELU) {
        y = max(x, 0);
    } else if (op == OP_SQRT) {
        y = x < 0 ? NAN : sqrt(x);
    } else if (op == OP_ELU) {
        y = x > 0 ? x : x > -0.35 ? small_exponential(x) : y - 1;
    } else if (op == OP_GELU) {
        float tail = normal_tail(abs(x), y);
        y = x * (x < 0 ? tail : 1 - tail);
    } else if (op == OP_TANH) {
        y = abs(x) < 0.75 ? small_tanh(x) : sign(x) * (1 - 2 * y / (1 + y));
    } else if (op != OP_EXP) {
        y = (op == OP_SIGMOID ? 1 : x) / (1 + y);
    }
    return is_nan(x) ? x : y;
}
