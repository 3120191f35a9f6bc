/* A RunLens analysis in C. For each label in any plugin's `spans`, it counts those that are long.
 *
 *     cc -shared -fPIC -I path/to/plugin-api/include long_spans.c -o long-spans.so
 */
#include "runlens_plugin.h"
#include <stdlib.h>
#include <string.h>

static const char MANIFEST[] =
    "{\"message\": \"manifest\", \"id\": \"long-spans\", \"name\": \"Long spans\", \"version\": \"1.0\","
    " \"analyses\": [{\"name\": \"long-spans\", \"title\": \"Long spans\","
    "  \"reads\": [\"spans\"], \"writes\": [\"long_spans\"],"
    "  \"params\": [{\"name\": \"least\", \"label\": \"Shortest span\", \"type\": \"int\","
    "   \"min\": 0, \"max\": 1000000000000000, \"default\": 1000,"
    "   \"help\": \"In the unit of the timeline\"}]}]}";
static const char COLUMNS[] =
    "{\"message\": \"table\", \"table\": \"long_spans\", \"columns\": ["
    " {\"name\": \"label\", \"title\": \"Label\", \"format\": \"label\"},"
    " {\"name\": \"count\", \"title\": \"Long spans\"},"
    " {\"name\": \"time\", \"title\": \"Time in them\", \"format\": \"duration\", \"bar\": true}]}";
static const char PANEL[] = "{\"message\": \"panel\", \"id\": \"long-spans\", \"title\": \"Long spans\","
                            " \"view\": {\"kind\": \"table\", \"table\": \"long_spans\"}}";

/* The values of a column whose type has this width. The shared columns have no nulls. */
static const void *column(const struct ArrowArray *batch, const struct ArrowSchema *schema,
                          const char *name, int64_t width) {
    for (int64_t index = 0; index < schema->n_children; index++) {
        const struct ArrowArray *own = batch->children[index];
        if (strcmp(schema->children[index]->name, name) == 0)
            return (const char *)own->buffers[1] + width * (batch->offset + own->offset);
    }
    return NULL;
}

/* The host copies a batch before it returns, so there is nothing to free in these. */
static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }

static int32_t write_result(const RunLensHost *host, int64_t rows, int64_t *const *values) {
    const char *names[] = {"label", "count", "time"};
    const void *buffers[3][2], *no_nulls[] = {NULL};
    struct ArrowSchema fields[3], *field_list[3];
    struct ArrowArray columns[3], *column_list[3];
    for (int index = 0; index < 3; index++) {
        buffers[index][0] = NULL;
        buffers[index][1] = values[index];
        fields[index] = (struct ArrowSchema){.format = "l", .name = names[index], .release = release_schema};
        columns[index] = (struct ArrowArray){
            .length = rows, .n_buffers = 2, .buffers = buffers[index], .release = release_array};
        field_list[index] = &fields[index];
        column_list[index] = &columns[index];
    }
    struct ArrowSchema schema = {
        .format = "+s", .name = "", .n_children = 3, .children = field_list, .release = release_schema};
    struct ArrowArray batch = {.length = rows, .n_buffers = 1, .buffers = no_nulls,
                               .n_children = 3, .children = column_list, .release = release_array};
    return host->write_batch(host->context, "long_spans", &batch, &schema);
}

/* A host function that fails ends the job by itself, so only success needs telling. */
static int32_t analyse(const RunLensHost *host, int64_t least) {
    struct ArrowArray batch;
    struct ArrowSchema schema;
    /* A label is a row of `strings`. With a copy of that table, ours can use the same labels. */
    size_t labels = 0;
    for (uint64_t at = 0; host->read_batch(host->context, 0, "spans/strings", at, &batch, &schema) == RUNLENS_OK; at++) {
        labels += (size_t)batch.length;
        host->write_batch(host->context, "strings", &batch, &schema);
    }
    int64_t *label = calloc(3 * labels + 1, sizeof *label);
    if (!label) return RUNLENS_FAILED;
    int64_t *count = label + labels, *time = count + labels;
    for (uint64_t at = 0; host->read_batch(host->context, 0, "spans", at, &batch, &schema) == RUNLENS_OK; at++) {
        const int64_t *start = column(&batch, &schema, "start", 8), *end = column(&batch, &schema, "end", 8);
        const uint32_t *own = column(&batch, &schema, "label", 4);
        for (int64_t row = 0; row < batch.length; row++) {
            if (end[row] - start[row] < least || own[row] >= labels) continue;
            count[own[row]]++;
            time[own[row]] += end[row] - start[row];
        }
        batch.release(&batch);
        schema.release(&schema);
    }
    int64_t rows = 0;
    for (size_t index = 0; index < labels; index++) {
        if (count[index] == 0) continue;
        label[rows] = (int64_t)index;
        count[rows] = count[index];
        time[rows++] = time[index];
    }
    host->send(host->context, COLUMNS);
    host->send(host->context, PANEL);
    int32_t status = write_result(host, rows, (int64_t *const[]){label, count, time});
    free(label);
    return status;
}

/* Requests are JSON with no spaces, and their job comes first. A larger plugin would parse them. */
static int32_t run(const RunLensHost *host, const char *request) {
    static const char DESCRIBE[] = "{\"job\":\"describe\"", KEY[] = "\"params\":{\"least\":";
    if (strncmp(request, DESCRIBE, strlen(DESCRIBE)) == 0) return host->send(host->context, MANIFEST);
    const char *value = strstr(request, KEY);
    return value ? analyse(host, strtoll(value + strlen(KEY), NULL, 10)) : RUNLENS_FAILED;
}

const RunLensPlugin *runlens_plugin(void) {
    static const RunLensPlugin plugin = {RUNLENS_ABI_VERSION, sizeof(RunLensPlugin), run};
    return &plugin;
}
