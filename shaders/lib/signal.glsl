// Reading a signal by step, as tare.h defines it. `p.signal` is its struct signal_parameters.

// The address of a step's channels, or 0 for a step of zeros.
uint64_t step_address(int step) {
    if (step < 0) {
        int row = step + int(p.signal.past_steps);
        return row < 0 ? 0 : p.signal.past + uint(row) * p.signal.past_stride;
    }
    uint frame = step, within = take(frame, p.signal.frame_steps);
    if (frame >= size_of(p.signal.frames))
        return 0;
    return p.signal.x + (frame * p.signal.frame_stride + within * p.signal.step_stride);
}
