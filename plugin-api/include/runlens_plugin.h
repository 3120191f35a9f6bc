/* The RunLens plugin ABI. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Requests and messages are JSON, as listed in docs/architecture.md. Columns cross through the
 * Arrow C data interface. All text is UTF-8 and NUL-terminated. */
#ifndef RUNLENS_PLUGIN_H
#define RUNLENS_PLUGIN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The layouts that the Arrow C data interface prescribes, under its customary guard. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#define RUNLENS_ABI_VERSION 1

#define RUNLENS_OK 0
#define RUNLENS_FAILED (-1) /* From a host function: the job will fail, and the host says why. */
#define RUNLENS_END 1       /* From read_batch: there is no batch at that index. */

/* Valid until the job returns. Any thread may call the functions, with `context` first. */
typedef struct RunLensHost {
    uint32_t abi_version;
    uint32_t size; /* Of this struct. Fields are only ever appended. */
    const void *context;

    /* Takes one JSON message. The caller keeps the text. */
    int32_t (*send)(const void *context, const char *message);

    /* Appends a struct array to a table of the current run. The host releases `array` and
     * `schema` before it returns, whatever the result. */
    int32_t (*write_batch)(const void *context, const char *table, struct ArrowArray *array,
                           struct ArrowSchema *schema);

    /* Fills `array` and `schema` with a batch of a table of an input. The caller releases both.
     * The table "NAME/strings" holds the texts of the labels in the table NAME. */
    int32_t (*read_batch)(const void *context, uint32_t input, const char *table, uint64_t index,
                          struct ArrowArray *array, struct ArrowSchema *schema);
} RunLensHost;

typedef struct RunLensPlugin {
    uint32_t abi_version; /* RUNLENS_ABI_VERSION */
    uint32_t size;        /* sizeof(RunLensPlugin) */

    /* Runs one job, in a process of its own. Send an "error" message before RUNLENS_FAILED. */
    int32_t (*run)(const RunLensHost *host, const char *request);
} RunLensPlugin;

/* The one symbol that a plugin exports. The descriptor must outlive the call. */
#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
const RunLensPlugin *runlens_plugin(void);

#ifdef __cplusplus
}
#endif

#endif
