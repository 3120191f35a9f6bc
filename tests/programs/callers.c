/* 256 functions that call each other at random, for profiles with many different stacks.
 * Usage: callers ROUNDS */
#include <stdio.h>
#include <stdlib.h>

enum { FUNCTIONS = 256, CALLEES = 3, DEPTH = 7, TURNS = 400, CALLS_PER_ROUND = 10000 };

typedef unsigned long Function(unsigned long value, int depth);
static Function *const all[FUNCTIONS];

static inline unsigned long next(unsigned long value) { return value * 6364136223846793005UL + 1442695040888963407UL; }

#define DEFINE(number)                                                                                \
    __attribute__((noinline)) static unsigned long work_##number(unsigned long value, int depth) {   \
        for (int turn = 0; turn < TURNS; turn++) value = next(value) ^ 0x##number;                    \
        unsigned long callee = (0x##number * 37 + 1 + (value >> 40) % CALLEES * 11) % FUNCTIONS;      \
        return depth > 0 ? 1 + all[callee](value, depth - 1) : value;                                 \
    }
#define LIST(number) work_##number,
#define SIXTEEN(each, high)                                                                           \
    each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5) each(high##6) \
    each(high##7) each(high##8) each(high##9) each(high##a) each(high##b) each(high##c) each(high##d) \
    each(high##e) each(high##f)
#define FOUR_ROWS(each, a, b, c, d) SIXTEEN(each, a) SIXTEEN(each, b) SIXTEEN(each, c) SIXTEEN(each, d)
#define EVERY(each) \
    FOUR_ROWS(each, 0, 1, 2, 3) FOUR_ROWS(each, 4, 5, 6, 7) FOUR_ROWS(each, 8, 9, a, b) FOUR_ROWS(each, c, d, e, f)

EVERY(DEFINE)
static Function *const all[FUNCTIONS] = {EVERY(LIST)};

int main(int count, char **arguments) {
    unsigned long sum = 0;
    for (long call = CALLS_PER_ROUND * (count > 1 ? atol(arguments[1]) : 1); call > 0; call--)
        sum = all[(sum >> 40) % 16](next(sum), DEPTH);
    return printf("%lu\n", sum) < 0;
}
