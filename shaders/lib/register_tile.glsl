// The sums of a tiled product, in each thread's registers: 8 consecutive rows by TOKENS_EACH
// tokens. Neighbouring threads read neighbouring positions of shared memory.

const uint ROW_LANES = TILE / 8, TOKEN_LANES = 16, TOKENS_EACH = TILE / TOKEN_LANES;

vec4 sums[TOKENS_EACH * 2];

uint row_at(uint position) {
    return position % ROW_LANES * 8 + position / ROW_LANES;
}

// Where the thread's row `r` and its token `t` are staged.
uint weights_at(uint r) {
    return (r * ROW_LANES + thread() % ROW_LANES) * PITCH;
}

uint inputs_at(uint t) {
    return INPUTS + (t * TOKEN_LANES + thread() / ROW_LANES) * PITCH;
}

void clear_sums() {
    [[unroll]] for (uint i = 0; i < TOKENS_EACH * 2; i++)
        sums[i] = vec4(0);
}

void stage_sums(uint phase) {
    [[unroll]] for (uint t = 0; t < TOKENS_EACH; t++) {
        if (t * TOKEN_LANES / PHASE_TOKENS == phase) {
            uint token = t * TOKEN_LANES % PHASE_TOKENS + thread() / ROW_LANES;
            uint at = token * SUMS_PITCH + 2 * (thread() % ROW_LANES);
            staged[at] = floatBitsToUint(sums[2 * t]);
            staged[at + 1] = floatBitsToUint(sums[2 * t + 1]);
        }
    }
}

float scale_of(uint token) {
    return 1;
}
