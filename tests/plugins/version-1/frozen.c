/* A plugin for version 1 of the API, with the header of that version. Neither may ever change. */
#include "runlens_plugin.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char MANIFEST[] =
    "{\"message\":\"manifest\",\"id\":\"frozen\",\"name\":\"Frozen\",\"version\":\"1\",\"formats\":[\"ice\"],"
    "\"exports\":[{\"name\":\"ice\",\"title\":\"Ice\"}],"
    "\"samples\":[{\"name\":\"cold\",\"title\":\"Cold\",\"description\":\"One span\"}],"
    "\"analyses\":[{\"name\":\"length\",\"title\":\"Length\",\"automatic\":true,\"reads\":[\"spans\"],"
    "\"params\":[{\"name\":\"factor\",\"label\":\"Factor\",\"type\":\"int\",\"min\":0,\"max\":9,\"default\":2}]}]}";

/* With one row. A text has its offsets as its value. */
struct Column {
    const char *name, *format;
    const void *value, *text;
};

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }

static int32_t write_row(const RunLensHost *host, const char *table, int count, const struct Column *row) {
    const void *buffers[5][3] = {{NULL}}, *no_nulls[] = {NULL};
    struct ArrowSchema fields[5], *field_list[5];
    struct ArrowArray columns[5], *column_list[5];
    for (int at = 0; at < count; at++) {
        buffers[at][1] = row[at].value;
        buffers[at][2] = row[at].text;
        fields[at] = (struct ArrowSchema){.format = row[at].format, .name = row[at].name, .release = release_schema};
        columns[at] = (struct ArrowArray){
            .length = 1, .n_buffers = row[at].text ? 3 : 2, .buffers = buffers[at], .release = release_array};
        field_list[at] = &fields[at];
        column_list[at] = &columns[at];
    }
    struct ArrowSchema schema = {
        .format = "+s", .name = "", .n_children = count, .children = field_list, .release = release_schema};
    struct ArrowArray batch = {.length = 1, .n_buffers = 1, .buffers = no_nulls,
                               .n_children = count, .children = column_list, .release = release_array};
    return host->write_batch(host->context, table, &batch, &schema);
}

#define TEXT(name, text) {name, "u", (const int32_t[]){0, sizeof text - 1}, text}
#define NUMBER(name, format, type, value) {name, format, (const type[]){value}, NULL}

static int32_t import(const RunLensHost *host) {
    const struct Column label[] = {TEXT("text", "CPU 0")}, track[] = {TEXT("name", "main 1"), TEXT("kind", "thread")};
    const struct Column span[] = {NUMBER("track", "I", uint32_t, 0), NUMBER("start", "l", int64_t, 10),
                                  NUMBER("end", "l", int64_t, 40), NUMBER("label", "I", uint32_t, 0),
                                  NUMBER("state", "C", uint8_t, 1)};
    host->send(host->context, "{\"message\":\"progress\",\"work\":\"Thawing\",\"fraction\":0.5}");
    host->send(host->context, "{\"message\":\"panel\",\"id\":\"t\",\"title\":\"T\",\"view\":{\"kind\":\"timeline\"}}");
    write_row(host, "strings", 1, label);
    write_row(host, "tracks", 2, track);
    return write_row(host, "spans", 5, span);
}

static int32_t analyse(const RunLensHost *host, int64_t factor) {
    struct ArrowArray batch;
    struct ArrowSchema schema;
    if (factor == 0) host->send(host->context, "{\"message\":\"error\",\"text\":\"it has melted\"}");
    if (factor == 0 || host->read_batch(host->context, 0, "spans", 1, &batch, &schema) != RUNLENS_END ||
        host->read_batch(host->context, 0, "spans", 0, &batch, &schema) != RUNLENS_OK)
        return RUNLENS_FAILED;
    const int64_t *start = batch.children[1]->buffers[1], *end = batch.children[2]->buffers[1];
    const struct Column metric[] = {TEXT("name", "length"), NUMBER("value", "l", int64_t, factor * (*end - *start))};
    batch.release(&batch);
    schema.release(&schema);
    host->send(host->context, "{\"message\":\"info\",\"duration_metric\":\"length\",\"exact\":true}");
    return write_row(host, "metrics", 2, metric);
}

/* Writes to the path that follows a key of the request. */
static int32_t write_file(const char *request, const char *key, const char *suffix) {
    const char *value = strstr(request, key) + strlen(key);
    char path[4096];
    (void)snprintf(path, sizeof path, "%.*s%s", (int)strcspn(value, "\""), value, suffix);
    FILE *file = fopen(path, "w");
    if (!file) return RUNLENS_FAILED;
    (void)fputs("ice", file);
    return fclose(file) == 0 ? RUNLENS_OK : RUNLENS_FAILED;
}

static int32_t run(const RunLensHost *host, const char *request) {
    if (host->abi_version != RUNLENS_ABI_VERSION || host->size < sizeof *host) return RUNLENS_FAILED;
    const char *job = request + strlen("{\"job\":");
    if (strncmp(job, "\"describe\"", 10) == 0) return host->send(host->context, MANIFEST);
    if (strncmp(job, "\"probe\"", 7) == 0)
        return strstr(job, ".frozen\"") ? host->send(host->context, "{\"message\":\"confidence\",\"score\":90}")
                                        : RUNLENS_OK;
    if (strncmp(job, "\"import\"", 8) == 0) return import(host);
    if (strncmp(job, "\"analyse\"", 9) == 0) return analyse(host, strtoll(strstr(job, "\"factor\":") + 9, NULL, 10));
    if (strncmp(job, "\"export\"", 8) == 0) return write_file(job, "\"destination\":\"", "");
    if (strncmp(job, "\"sample\"", 8) == 0) return write_file(job, "\"folder\":\"", "/a.frozen");
    return RUNLENS_FAILED;
}

const RunLensPlugin *runlens_plugin(void) {
    static const RunLensPlugin plugin = {RUNLENS_ABI_VERSION, sizeof(RunLensPlugin), run};
    return &plugin;
}
