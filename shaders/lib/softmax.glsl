// Where a running maximum starts. It is finite, so that a row with nothing to see has no NaN.
const float LOWEST_SCORE = -3e38;

// For scores less their maximum. The device's exp loses accuracy only as the weight vanishes.
vec4 softmax_weights(vec4 scores) {
    vec4 weights;
    [[unroll]] for (uint i = 0; i < 4; i++)
        weights[i] = is_nan(scores[i]) ? NAN : scores[i] < -87 ? 0 : exp(scores[i]);
    return weights;
}
