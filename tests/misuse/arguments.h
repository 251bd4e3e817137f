/* Spoils the arguments of a call, one at a time. A test writes a call that would succeed, and marks
 * what must be refused: P() each pointer that may not be null, and N() each number with a limit.
 * The call is then made with one of those null, or at each of several extremes. */
#ifndef TARE_TESTS_MISUSE_ARGUMENTS_H
#define TARE_TESTS_MISUSE_ARGUMENTS_H

#include "tests/common.h"

#define P(pointer) (is_spoiled(1) ? NULL : (pointer))
#define N(number) ((__typeof__(number))spoiled_or(number))
/* Options whose size is spoiled too. */
#define SIZED(type, ...) (&(type){.struct_size = N((uint32_t)sizeof(type)), __VA_ARGS__})

#define EACH_TURN for (begin_turns(); next_turn();)

/* A call that takes E as its error must fail with a message, and fail alike without one. */
#define E turn.error
#define REFUSES(call) EACH_TURN check_refusal(call, #call)
/* A call without an error must give null or 0. */
#define GIVES_NOTHING(call) EACH_TURN check_nothing(!(call), #call)

extern struct turn {
    int index; /* of the spoiled value, among all those of the call; -1 between calls */
    int seen, count;
    tare_error *error;
} turn;

void begin_turns(void);
bool next_turn(void);
/* Whether one of the next `count` values is the spoiled one. */
bool is_spoiled(int count);
int64_t spoiled_or(int64_t number);

void check_refusal(tare_status status, const char *call);
void check_nothing(bool is_nothing, const char *call);

#endif
