/* The RunLens plugin ABI. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Requests and messages are JSON, as listed in docs/plugins.md. Columns cross through the Arrow C
 * data interface. All text is UTF-8 and NUL-terminated. */

#ifndef RUNLENS_PLUGIN_H
#define RUNLENS_PLUGIN_H

/* Generated from src/abi.rs by `RUNLENS_WRITE_HEADER=1 cargo test -p runlens-plugin-api`. */

#include <stdint.h>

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

struct RunLensPlugin;

/* The one symbol that a plugin exports. The descriptor must outlive the call. */
#ifdef __cplusplus
extern "C"
#endif
#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
const struct RunLensPlugin *runlens_plugin(void);

// A host refuses any other version.
#define RUNLENS_ABI_VERSION 1

// The call succeeded.
#define RUNLENS_OK 0

// The call failed. From the host, it means that the job will fail, and the host says why.
#define RUNLENS_FAILED -1

// There is no batch at that index.
#define RUNLENS_END 1

// What the host gives a plugin for the length of one job. Any thread may call these functions.
typedef struct RunLensHost {
    // The ABI version as the host knows it.
    uint32_t abi_version;
    // The size of this struct as the host knows it. Fields are only ever appended.
    uint32_t size;
    // The first argument of each function.
    const void *context;
    // Takes one JSON message. The caller keeps the text.
    int32_t (*send)(const void *context, const char *message);
    // Appends a struct array to a table of the current run, and releases both structs whatever the result.
    int32_t (*write_batch)(const void *context,
                           const char *table,
                           struct ArrowArray *array,
                           struct ArrowSchema *schema);
    // Fills both structs with one batch of an input's table, for the caller to release. The table
    // `NAME/strings` holds the texts of the labels in the table `NAME`.
    int32_t (*read_batch)(const void *context,
                          uint32_t input,
                          const char *table,
                          uint64_t index,
                          struct ArrowArray *array,
                          struct ArrowSchema *schema);
} RunLensHost;

// What a plugin gives the host.
typedef struct RunLensPlugin {
    // The ABI version as the plugin knew it.
    uint32_t abi_version;
    // The size of this struct as the plugin knew it. Fields are only ever appended.
    uint32_t size;
    // Runs the job in a JSON request, in a process of its own. Send an `error` message before failing.
    int32_t (*run)(const struct RunLensHost *host, const char *request);
} RunLensPlugin;

#endif  /* RUNLENS_PLUGIN_H */
