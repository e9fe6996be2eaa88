/* A small table for the tests of states and stores. */
#pragma once

#include "state/batch.h"

struct note {
    struct record record;
    char *name, *owner;
};

enum {
    NOTES_BY_OWNER = 1
};

extern const struct table notes_table;
extern const struct table *const note_tables[];

void put_note(struct batch *batch, const char *name, const char *owner);
/* NULL when there is no such note. */
const char *note_owner(const struct state *state, const char *name);
