/* Two threads share some work. The argument plants one cause of slowness: lock, sleep, imbalance,
 * faults or crowd. Any other word plants none. A second argument makes the run ten times shorter. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROUNDS = 100, STEPS = 1000000, PAGES = 1000, PAGE_BYTES = 4096, MOST_THREADS = 8 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const char *cause = "";
static int rounds = ROUNDS;

static int is(const char *name) { return strcmp(cause, name) == 0; }

static void compute(long steps) {
    unsigned long state = 1;
    for (long step = 0; step < steps; step++) {
        state = (state ^ (state >> 7)) * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

static void touch_new_pages(void) {
    size_t size = (size_t)PAGES * PAGE_BYTES;
    volatile char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) abort();
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += PAGE_BYTES) pages[at] = 1;
    munmap((void *)pages, size);
}

// cppcheck-suppress constParameter ; pthread_create sets the signature
static void *work(void *is_first) {
    long steps = !is("imbalance") ? STEPS : is_first ? STEPS / 10 * 18 : STEPS / 10 * 2;
    for (int round = 0; round < rounds; round++) {
        if (is("lock")) pthread_mutex_lock(&mutex);
        compute(steps);
        if (is("lock")) pthread_mutex_unlock(&mutex);
        if (is("sleep")) usleep(1500);
        if (is("faults")) touch_new_pages();
    }
    return NULL;
}

int main(int count, char **arguments) {
    pthread_t threads[MOST_THREADS];
    if (count > 1) cause = arguments[1];
    if (count > 2) rounds /= 10;
    int size = is("crowd") ? MOST_THREADS : 2;
    for (int index = 0; index < size; index++)
        if (pthread_create(&threads[index], NULL, work, index == 0 ? threads : NULL)) abort();
    for (int index = 0; index < size; index++) pthread_join(threads[index], NULL);
    return 0;
}
