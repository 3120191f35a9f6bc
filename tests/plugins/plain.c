/* A plugin for tests, written with nothing but the header. Macros make it faulty. */
#include "runlens_plugin.h"
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifndef SCORE
#define SCORE "1"
#endif

#ifndef VERSION
#define VERSION RUNLENS_ABI_VERSION
#endif

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }

static void release_array(struct ArrowArray *array) { array->release = NULL; }

/* Writes the table `answers`, with the column `answer` and the rows 42 and -7. */
static int32_t write_answers(const RunLensHost *host) {
    static const int64_t values[] = {42, -7};
    const void *column_buffers[] = {NULL, values};
    const void *batch_buffers[] = {NULL};
    struct ArrowSchema field = {.format = "l", .name = "answer", .release = release_schema};
    struct ArrowSchema *fields[] = {&field};
    struct ArrowSchema schema = {
        .format = "+s", .name = "", .n_children = 1, .children = fields, .release = release_schema};
    struct ArrowArray column = {
        .length = 2, .n_buffers = 2, .buffers = column_buffers, .release = release_array};
    struct ArrowArray *columns[] = {&column};
    struct ArrowArray batch = {.length = 2,
                               .n_buffers = 1,
                               .buffers = batch_buffers,
                               .n_children = 1,
                               .children = columns,
                               .release = release_array};
    return host->write_batch(host->context, "answers", &batch, &schema);
}

static int32_t run(const RunLensHost *host, const char *request) {
    if (strstr(request, "\"job\":\"describe\"")) {
        return host->send(host->context,
                          "{\"message\": \"manifest\", \"id\": \"plain-c\", \"version\": \"1\","
                          " \"formats\": [\"anything\"], \"from_a_later_api\": true}");
    }
    if (strstr(request, "\"job\":\"probe\"")) {
#ifdef PROBE_SECONDS
        (void)sleep(PROBE_SECONDS);
#endif
        return host->send(host->context, "{\"message\": \"confidence\", \"score\": " SCORE "}");
    }
    (void)puts("hello from C");
    return write_answers(host);
}

const RunLensPlugin *runlens_plugin(void) {
    static const RunLensPlugin plugin = {VERSION, sizeof(RunLensPlugin), run};
#if defined(CRASH)
    (void)raise(SIGKILL);
#elif defined(HANG)
    (void)pause();
#elif defined(LOAD_SECONDS)
    (void)sleep(LOAD_SECONDS);
#elif defined(TELLTALE)
    FILE *telltale = fopen(TELLTALE, "w");
    if (telltale) (void)fclose(telltale);
#endif
    return &plugin;
}
