// A norm, by the whole workgroup.

struct Norm {
    float mean, scale;
};

// The compensation keeps the error of a long row from growing with its length.
float row_sum(uint64_t row, uint width) {
    precise float sum = 0, lost = 0;
    for (uint i = thread(); i < width; i += STANDARD_THREADS) {
        precise float term = load_float(row, i) - lost, next = sum + term;
        lost = is_finite(next) ? (next - sum) - term : 0;
        sum = next;
    }
    return workgroup_sum(sum);
}

Norm measure_norm(uint64_t row, uint width, bool centres) {
    float mean = centres ? row_sum(row, width) / width : 0, squares = 0;
    for (uint i = thread(); i < width; i += STANDARD_THREADS) {
        float deviation = load_float(row, i) - mean;
        squares += deviation * deviation;
    }
    return Norm(mean, inversesqrt(workgroup_sum(squares) / width + p.epsilon));
}
