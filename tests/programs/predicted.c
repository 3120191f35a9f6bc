/* Small programs whose time on two cores is predicted from a recording on one. The argument picks one. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_THREADS = 4, ITEMS = 120, QUEUE = 4, STEPS_PER_UNIT = 60000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t filled[2], emptied[2];

/* A unit takes about a tenth of a millisecond. */
static void compute(long units) {
    unsigned long state = 1;
    for (long step = 0; step < units * STEPS_PER_UNIT; step++) {
        state = (state ^ (state >> 7)) * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

static void *independent(void *rank) {
    compute(600 + 200 * (long)rank);
    return NULL;
}

static void *stage(void *rank) {
    long own = (long)rank;
    for (int item = 0; item < ITEMS; item++) {
        if (own > 0) sem_wait(&filled[own - 1]);
        compute(own == 1 ? 12 : 6);
        if (own > 0) sem_post(&emptied[own - 1]);
        if (own == 2) continue;
        sem_wait(&emptied[own]);
        sem_post(&filled[own]);
    }
    return NULL;
}

static void *contend(void *unused) {
    for (int item = 0; item < ITEMS / 2; item++) {
        pthread_mutex_lock(&mutex);
        compute(8);
        pthread_mutex_unlock(&mutex);
        compute(4);
    }
    return unused;
}

static void *doze(void *rank) {
    for (int item = 0; item < ITEMS / 3; item++) {
        compute(15);
        usleep(2000 + 500 * (long)rank);
    }
    return NULL;
}

static void *keep_step(void *rank) {
    for (long round = 0; round < ITEMS / 4; round++) {
        compute((round + (long)rank) % 3 == 0 ? 60 : 10);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static int team(void *(*work)(void *), long size) {
    pthread_t threads[MOST_THREADS];
    for (long rank = 0; rank < size; rank++)
        if (pthread_create(&threads[rank], NULL, work, (void *)rank)) return 1;
    for (long rank = 0; rank < size; rank++) pthread_join(threads[rank], NULL);
    return 0;
}

int main(int count, char **arguments) {
    const char *name = count > 1 ? arguments[1] : "";
    pthread_barrier_init(&barrier, NULL, 3);
    for (int queue = 0; queue < 2; queue++) {
        sem_init(&filled[queue], 0, 0);
        sem_init(&emptied[queue], 0, QUEUE);
    }
    if (strcmp(name, "workers") == 0) return team(independent, 4);
    if (strcmp(name, "pipeline") == 0) return team(stage, 3);
    if (strcmp(name, "lock") == 0) return team(contend, 4);
    if (strcmp(name, "sleepers") == 0) return team(doze, 4);
    if (strcmp(name, "barrier") == 0) return team(keep_step, 3);
    if (strcmp(name, "serial") == 0) {
        compute(500);
        int failed = team(independent, 2);
        compute(800);
        return failed;
    }
    fputs("give one of workers, pipeline, lock, sleepers, barrier or serial\n", stderr);
    return 2;
}
