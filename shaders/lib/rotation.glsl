// The two elements of a head that pair number `pair` has. Past `pairs`, they are not turned.
uvec2 rotary_elements(uint pair, uint pairs, bool in_halves) {
    return in_halves && pair < pairs ? uvec2(pair, pair + pairs) : uvec2(2 * pair, 2 * pair + 1);
}

vec2 turn(vec2 x, float cosine, float sine) {
    return vec2(x.x * cosine - x.y * sine, x.x * sine + x.y * cosine);
}
