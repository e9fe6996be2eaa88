/* What a table of records is: its stored name, its record type, and the keys it is ordered by. */
#pragma once

#include "base/error.h"
#include "base/record.h"

enum {
    KEY_MAX_PARTS = 3,
    TABLE_MAX_INDEXES = 6
};

/* Keys are ordered part by part, bytewise, and then by number. The strings are borrowed. */
struct key {
    size_t count;
    const char *parts[KEY_MAX_PARTS];
    uint64_t number;
};

#define NUMBERED_KEY(n, ...) \
    ((struct key){sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *), {__VA_ARGS__}, (n)})
#define KEY(...) NUMBERED_KEY(0, __VA_ARGS__)
/* To a search, everything. From a secondary key function, "leave this record out of the index". */
#define NO_KEY ((struct key){0})

/* The index that every table has. Number the others from 1, in an enum beside the table. */
enum {
    BY_KEY = 0
};

struct state;

struct table {
    const char *name; /* Stored, so never renamed. */
    const struct type *type;
    /* Of the stored format, from 1. Raise it when an older release would misread a record. */
    unsigned version;
    /* keys[BY_KEY] is unique and never changes for a record. Records that share another key are
     * ordered by that one. Each returns strings that are inside the record, or static. */
    struct key (*keys[TABLE_MAX_INDEXES])(const void *record);
    /* Optional. Completes a record that was read back, such as by finding what it refers to. Tables
     * load in the order of their list. A failure counts as damage to that record. */
    int (*link)(const struct state *state, void *record, struct error *err);
    bool is_packed; /* Its records are many, so a store keeps each as record_pack makes it. */
};

int key_compare(struct key a, struct key b);

/* "jobs/default/web": the record's name in a back end, and in messages. */
void table_key_text(const struct table *table, struct key key, struct buf *out);
