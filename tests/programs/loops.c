/* Loops under the schedule in OMP_SCHEDULE, built with GCC and linked to either runtime.
 *
 *   loops chunks N       prints the first iteration, the size and the thread of each chunk of N iterations
 *   loops costs SHAPE    prints what each iteration costs, as CSV
 *   loops time SHAPE     prints the nanoseconds that the loop takes
 */
#define _GNU_SOURCE
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool GOMP_loop_runtime_start(long start, long end, long step, long *first, long *after);
bool GOMP_loop_runtime_next(long *first, long *after);
void GOMP_loop_end(void);

enum Shape { RISING, FALLING, SPIKES, TINY, SHAPES };
static const char *const NAMES[SHAPES] = {"rising", "falling", "spikes", "tiny"};

static long iterations(enum Shape shape) { return shape == TINY ? 1000000 : 2000; }

static long steps(enum Shape shape, long index) {
    if (shape == RISING) return 20 * index;
    if (shape == FALLING) return 80000000 / (index + 10) / 10;
    if (shape == SPIKES) return index % 100 == 0 ? 1000000 : 5000;
    return 10;
}

static unsigned long compute(unsigned long state, long count) {
    for (long step = 0; step < count; step++) {
        state = (state ^ (state >> 7)) * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(state));
    }
    return state;
}

static void print_chunks(long count) {
#pragma omp parallel
    {
        long first, after;
        for (bool more = GOMP_loop_runtime_start(0, count, 1, &first, &after); more;
             more = GOMP_loop_runtime_next(&first, &after))
            printf("%ld %ld %d\n", first, after - first, omp_get_thread_num());
        GOMP_loop_end();
    }
}

/* A step is timed alone, since reading the clock would swamp a tiny iteration. */
static void print_costs(enum Shape shape) {
    double start = omp_get_wtime();
    compute(1, 20000000);
    double step_ns = (omp_get_wtime() - start) * 1e9 / 20000000;
    puts("iteration,cost_ns");
    for (long index = 0; index < iterations(shape); index++)
        printf("%ld,%.2f\n", index, step_ns * (double)steps(shape, index));
}

static void print_time(enum Shape shape) {
    double start = 0;
#pragma omp parallel
    {
        unsigned long state = compute(1, 10000000);
#pragma omp barrier
#pragma omp master
        start = omp_get_wtime();
#pragma omp for schedule(runtime)
        for (long index = 0; index < iterations(shape); index++) state = compute(state, steps(shape, index));
    }
    printf("%.0f\n", (omp_get_wtime() - start) * 1e9);
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    enum Shape shape = RISING;
    while (shape < SHAPES && strcmp(arguments[2], NAMES[shape]) != 0) shape++;
    if (strcmp(arguments[1], "chunks") == 0) print_chunks(atol(arguments[2]));
    else if (shape == SHAPES) return 2;
    else if (strcmp(arguments[1], "costs") == 0) print_costs(shape);
    else print_time(shape);
    return 0;
}
