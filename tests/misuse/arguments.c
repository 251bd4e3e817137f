#include "tests/misuse/arguments.h"

#include "support/numbers.h"

/* Each is extreme in 32 bits too, signed or not. */
static const int64_t extremes[] = {-100, INT32_MIN, INT64_MAX - 99, INT64_MIN + INT32_MAX};

struct turn turn = {.index = -1};

void begin_turns(void) {
    turn = (struct turn){.index = -1, .seen = 1};
}

/* Each value is tried with an error, and then without. */
bool next_turn(void) {
    if (!turn.seen)
        cr_assert_fail("a call has no argument to spoil");
    turn.index += !turn.error;
    turn.error = turn.error ? NULL : &error;
    /* A null pointer hides the marks within what it points to. */
    turn.count = (int)max_i64(turn.count, turn.seen);
    bool has_more = turn.index < turn.count;
    turn.seen = 0;
    if (!has_more)
        turn.index = -1;
    return has_more;
}

bool is_spoiled(int count) {
    turn.seen += count;
    return turn.index >= 0 && turn.index < turn.seen && turn.index >= turn.seen - count;
}

int64_t spoiled_or(int64_t number) {
    return is_spoiled(COUNT_OF(extremes)) ? extremes[turn.seen - 1 - turn.index] : number;
}

void check_refusal(tare_status status, const char *call) {
    static tare_status with_error;
    bool is_right = turn.error ? error.status == status && *error.message : status == with_error;
    if (!status || status == TARE_ERROR_INTERNAL || !is_right)
        cr_expect_fail("%s gave %d in turn %d: %s", call, status, turn.index, error.message);
    with_error = status;
    error = (tare_error){0};
}

void check_nothing(bool is_nothing, const char *call) {
    if (!is_nothing)
        cr_expect_fail("%s gave something in turn %d", call, turn.index);
}
