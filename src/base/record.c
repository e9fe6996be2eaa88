#include "base/record.h"

#include "base/slabs.h"

#include <string.h>

void *record_new(const struct type *type)
{
    struct record *record = mem_alloc(1, type->size);
    *record = (struct record){.type = type, .references = 1};
    return record;
}

void *record_edit(const void *record)
{
    const struct record *original = record;
    struct record *copy = record_new(original->type);
    type_copy(original->type, copy, original);
    return copy;
}

const void *record_ref(const void *record)
{
    if (record)
        ((struct record *)record)->references++;
    return record;
}

void record_unref(const void *record)
{
    struct record *counted = (struct record *)record;
    if (!counted || --counted->references > 0)
        return;
    fields_each (field, counted->type)
        if (!counted->is_packed || field->type->kind == TYPE_SHARED)
            type_clear(field->type, field_in(counted, field));
    (counted->is_packed ? slab_free : mem_free)(counted);
}

void record_assign(void *holder, const void *record)
{
    const void *previous = pointer_target(holder);
    record_ref(record);
    memcpy(holder, &record, sizeof record);
    record_unref(previous);
}

void unref_record(void *holder)
{
    record_assign(holder, NULL);
}
