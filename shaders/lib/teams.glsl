// Sums and maxima over a team: `lanes` consecutive threads, a power of two. Every thread of the
// workgroup must make the same calls, and each gets its team's result.

shared vec4 subgroup_results[THREADS / SUBGROUP];

vec4 combine(vec4 a, vec4 b, bool is_max) {
    return is_max ? max(a, b) : a + b;
}

vec4 team_reduce(vec4 value, uint lanes, bool is_max) {
    [[unroll]] for (uint distance = 1; distance < SUBGROUP; distance *= 2)
        if (distance < lanes)
            value = combine(value, subgroupShuffleXor(value, distance), is_max);
    if (lanes > SUBGROUP) {
        barrier();
        if (thread() % SUBGROUP == 0)
            subgroup_results[thread() / SUBGROUP] = value;
        barrier();
        uint first = (thread() & ~(lanes - 1)) / SUBGROUP;
        value = subgroup_results[first];
        for (uint i = 1; i < lanes / SUBGROUP; i++)
            value = combine(value, subgroup_results[first + i], is_max);
    }
    return value;
}

vec4 team_sum(vec4 value, uint lanes) {
    return team_reduce(value, lanes, false);
}

// What it makes of NaN is up to the device.
vec4 team_max(vec4 value, uint lanes) {
    return team_reduce(value, lanes, true);
}

float workgroup_sum(float value) {
    return team_sum(vec4(value), THREADS).x;
}

float workgroup_max(float value) {
    return team_max(vec4(value), THREADS).x;
}
