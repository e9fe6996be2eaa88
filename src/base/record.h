/* Records: structs that never change once shared, and are freed with their last reference.
 *
 * A record's struct starts with `struct record record;`, and its table lists RECORD_FIELDS. To
 * change one, edit a copy and store that. Counts are not atomic: use records on the loop thread. */
#pragma once

#include "base/fields.h"

struct record {
    const struct type *type;
    uint32_t references;
    bool is_packed;
    uint64_t create_index; /* The store sets both. */
    uint64_t modify_index;
};

#define RECORD_FIELDS                                                                                       \
    {"CreateIndex", NULL, &type_uint, offsetof(struct record, create_index), .flags = FIELD_NOT_COMPARED},  \
    {                                                                                                       \
        "ModifyIndex", NULL, &type_uint, offsetof(struct record, modify_index), .flags = FIELD_NOT_COMPARED \
    }

/* Both give the caller the only reference. */
void *record_new(const struct type *type) __attribute__((returns_nonnull));
void *record_edit(const void *record) __attribute__((returns_nonnull));

/* A copy in one block, which is smaller and quicker to free. Nothing that it owns may be changed, though
 * record_edit works as ever. For types without bytes, whose SHARED members are at the top. */
void *record_pack(const void *record) __attribute__((returns_nonnull));

/* Both accept NULL. */
const void *record_ref(const void *record);
void record_unref(const void *record);

/* Makes the pointer at `holder` refer to `record` instead. */
void record_assign(void *holder, const void *record);
/* For AUTO on a pointer to any record. */
void unref_record(void *holder);
