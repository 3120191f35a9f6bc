/* Two threads that wake each other: `pair barrier` or `pair queue`.
 * The recordings in tests/fixtures/regressions/trace were made with `trace` of tracing.bash, on one core,
 * and keep the scheduler events that name this program. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

enum { ROUND_COUNT = 60, QUEUE_CAPACITY = 4, STEPS_PER_UNIT = 600000 };

static pthread_barrier_t barrier;
static sem_t filled_slots, empty_slots;

static void compute_units(long unit_count) {
    unsigned long state = 1;
    for (long step = 0; step < unit_count * STEPS_PER_UNIT; step++) {
        state = (state ^ (state >> 7)) * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

/* The threads take turns being late, so two cores need 3/4 of the time of one. */
static void *meet_at_barrier(void *rank) {
    for (long round = 0; round < ROUND_COUNT; round++) {
        compute_units((round + (long)rank) % 2 ? 3 : 1);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

/* Both stages are equally fast, so two cores need half the time of one. */
// cppcheck-suppress constParameter ; pthread_create fixes the signature.
static void *pass_items(void *rank) {
    for (long item = 0; item < ROUND_COUNT; item++) {
        sem_wait(rank ? &filled_slots : &empty_slots);
        compute_units(1);
        sem_post(rank ? &empty_slots : &filled_slots);
    }
    return NULL;
}

int main(int argument_count, char **arguments) {
    int is_queue = argument_count > 1 && strcmp(arguments[1], "queue") == 0;
    pthread_t threads[2];
    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&filled_slots, 0, 0);
    sem_init(&empty_slots, 0, QUEUE_CAPACITY);
    for (long rank = 0; rank < 2; rank++)
        if (pthread_create(&threads[rank], NULL, is_queue ? pass_items : meet_at_barrier, (void *)rank)) return 1;
    for (long rank = 0; rank < 2; rank++) pthread_join(threads[rank], NULL);
    return 0;
}
