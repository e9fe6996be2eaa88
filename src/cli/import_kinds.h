/* What `import` copies, and how each kind is listed, judged and written. Nothing here does I/O. */
#pragma once

#include "base/diagnostics.h"
#include "base/fields.h"

struct import_kind {
    const char *noun, *plural;
    const char *list_path;
    const char *path; /* One record's, less its name. */
    const char *name_member;
    const struct type *type; /* Of a record. */
    bool has_namespace;
    const char *create_query; /* Makes a write fail if the record has appeared meanwhile. May be NULL. */
    /* Why an entry of the list is left out on purpose, or NULL. The function may be NULL too. */
    const char *(*reason_to_skip)(const struct value *entry);
    /* Makes Nomad's record what muster would store, and reports what stands against it. */
    void (*prepare)(void *record, struct diagnostics *findings);
    bool (*is_same)(const void *a, const void *b); /* NULL compares all but the indexes. */
};

/* In the order in which they depend on each other. */
enum {
    IMPORT_NAMESPACES,
    IMPORT_NODE_POOLS,
    IMPORT_POLICIES,
    IMPORT_VARIABLES,
    IMPORT_JOBS,
    IMPORT_KIND_COUNT
};
extern const struct import_kind import_kinds[IMPORT_KIND_COUNT];
