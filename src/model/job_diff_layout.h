/* How Nomad lays out the diff of each type. Scalars and maps of strings come from the field tables. This
 * adds what is Nomad's habit: which blocks appear, under what name, in what order, and how items pair up. */
#pragma once

#include "base/fields.h"

enum diff_part_kind {
    PART_BLOCK,           /* A pointer to a struct. */
    PART_SET,             /* A list whose items are added and deleted, never edited. */
    PART_KEYED,           /* A list or a map whose items pair up by `keys`. */
    PART_SIMILAR,         /* The same, but a lone item always pairs with a lone item. */
    PART_STRINGS,         /* A set of strings. */
    PART_CHANGED_STRINGS, /* The same, left out when unchanged even from a contextual diff. */
    PART_FLATTENED,       /* Anything, as fields named like "a[0][b]". */
};

struct diff_part {
    const char *member; /* Its JSON name. The row without one ends the table. */
    const char *name;
    enum diff_part_kind kind;
    /* Items pair up when both of these members are equal, then when the first is, then the second. */
    const char *keys[2];
};

enum diff_layout_flag {
    LAYOUT_NO_CONTEXT = 1 << 0,      /* Never lists unchanged fields. */
    LAYOUT_JOINS_LISTS = 1 << 1,     /* A list of strings is one field, with commas. */
    LAYOUT_SHOWS_HIDDEN = 1 << 2,    /* Counts as edited even when all that changed is left out. */
    LAYOUT_TYPED_BY_FIELDS = 1 << 3, /* Counts as added when it only gains fields, and likewise as deleted. */
};

struct diff_layout {
    const struct type *type;
    unsigned flags;
    const char *hidden; /* The JSON names of scalars that are left out, each between spaces. */
    const struct diff_part *parts;
};

/* Never NULL: a type without a row has only its scalars. */
const struct diff_layout *diff_layout_of(const struct type *type);
