/* An OpenMP loop whose later iterations take longer, for profiles.
 * Usage: OMP_SCHEDULE=static collatz ROUNDS */
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 400000, SERIAL_STEPS = 400000 };

__attribute__((noinline)) static unsigned long step(unsigned long value) {
    for (int turn = 0; turn < 8; turn++) value = value % 2 ? 3 * value + 1 : value / 2;
    return value;
}

__attribute__((noinline)) static unsigned long follow(unsigned long value, int steps) {
    for (int turn = 0; turn < steps; turn++) value = step(value) + 7;
    return value;
}

__attribute__((noinline)) static unsigned long sweep(void) {
    unsigned long sum = 0;
#pragma omp parallel for schedule(runtime) reduction(+ : sum)
    for (int index = 0; index < COUNT; index++) sum += follow(index, 1 + 8 * index / COUNT);
    return sum;
}

__attribute__((noinline)) static unsigned long scramble(unsigned long value) {
    for (int turn = 0; turn < SERIAL_STEPS; turn++) value = value * 6364136223846793005UL + 1;
    return value;
}

int main(int count, char **arguments) {
    unsigned long sum = 0;
    for (int round = count > 1 ? atoi(arguments[1]) : 1; round > 0; round--) sum = scramble(sum + sweep());
    return printf("%lu\n", sum) < 0;
}
