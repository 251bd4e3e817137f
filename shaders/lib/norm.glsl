// A norm, by the whole workgroup.

struct Norm {
    float mean, scale;
};

// The compensation keeps the error of a long row from growing with its length.
float row_sum(uint64_t row, uint width) {
    precise float sum = 0, lost = 0;
    for (uint first = 4 * thread(); first < width; first += 4 * THREADS) {
        precise float term = sum_of(load_floats(row, first, width)) - lost, next = sum + term;
        lost = is_finite(next) ? (next - sum) - term : 0;
        sum = next;
    }
    return workgroup_sum(sum);
}

// Zeros in place of the values, numbered from `first` on, that lie past the row's end.
vec4 within_row(vec4 values, uint first, uint width) {
    return mix(vec4(0), values, lessThan(first + uvec4(0, 1, 2, 3), uvec4(width)));
}

Norm measure_norm(uint64_t row, uint width, bool centres) {
    float mean = centres ? row_sum(row, width) / width : 0, squares = 0;
    for (uint first = 4 * thread(); first < width; first += 4 * THREADS) {
        vec4 deviations = within_row(load_floats(row, first, width) - mean, first, width);
        squares += dot(deviations, deviations);
    }
    return Norm(mean, inversesqrt(workgroup_sum(squares) / width + p.epsilon));
}
