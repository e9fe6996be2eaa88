/* Decodes an HCL body into a struct by its field table, and reports every mistake with its place.
 *
 * What a row means, by its `hcl_name`:
 *   FIELD_LABEL     A string from the block's next label. An attribute of the row's name, if it has
 *                   one, overrides the label.
 *   FIELD_BLOCK     A struct, or a pointer to one: one block. A list of structs: one block an item.
 *                   A map of structs: one block an entry, keyed by its first label (which also fills
 *                   the struct's FIELD_LABEL row, if there is one). A TYPE_VALUE: one block, as
 *                   hcl_body_to_value gives it.
 *   a map of anything but structs: `env { a = 1 }` or `env = { a = 1 }`, with or without FIELD_BLOCK.
 *   FIELD_INLINE    The struct's rows count as its parent's.
 *   FIELD_ALIAS     One more name for the member of an earlier row.
 *   FIELD_REQUIRED  Leaving it out is an error.
 *   FIELD_OPTIONAL  Stays unset unless given. A null attribute is not given.
 * Fallbacks are not applied: call type_apply_defaults afterwards. */
#pragma once

#include "base/fields.h"
#include "lang/hcl/body.h"

struct hcl_decoder;

/* A name that code handles: it overrides a row of the same name. Give `attribute`, `block` or both.
 * They run in the file's order, all attributes before any block. `object` is the enclosing struct. */
struct hcl_special {
    const char *name;
    /* Not called for an attribute that is null or failed. */
    void (*attribute)(struct hcl_decoder *decoder, const struct hcl_attribute *attribute, void *object);
    /* Called for each block of that name; refusing a repeat is up to it. */
    void (*block)(struct hcl_decoder *decoder, const struct hcl_instance *block, void *object);
    size_t label_count;
};

/* What is irregular about one struct type. Every member but `type` may be left out. */
struct hcl_rules {
    const struct type *type;
    const struct hcl_special *specials; /* Ends with {0}. */
    /* Offered each attribute and block that nothing else takes. True means that it was dealt with. */
    bool (*unknown)(struct hcl_decoder *decoder, const char *name, struct span where, void *object);
    /* Runs after the body has been decoded. */
    void (*finish)(struct hcl_decoder *decoder, const struct hcl_body *body, void *object);
};

struct hcl_decoder {
    struct diagnostics *diagnostics;
    const struct hcl_rules *rules; /* Ends with {0}. May be NULL. */
    void *context;                 /* For the hooks. */
    /* For configuration: a body is laid over what the struct holds. A repeated block adds to the same
     * struct, as does a block of a list whose labels match an item's; maps gain keys; other blocks of a
     * list are appended; any other attribute replaces. FIELD_REQUIRED is met by an earlier value. Before
     * the first file, call fields_mark_unset on the outermost struct if it has optional rows. */
    bool merge;
};

/* All these return -1 if they added errors. The object then holds what did fit, and is still the
 * caller's to clear. Without `merge`, the struct starts out zeroed, or with members preset. */

/* A file's or a block's body into a struct. Labels are left alone. */
int hcl_decode(struct hcl_decoder *decoder, const struct hcl_body *body, const struct type *type,
               void *object);
/* For hooks: the same, with FIELD_LABEL rows filled from the block's labels. */
int hcl_decode_block(struct hcl_decoder *decoder, const struct hcl_instance *block, const struct type *type,
                     void *object);
/* For hooks: an attribute into a value of any type, with the conversions of the file's HCL version. */
int hcl_decode_attribute(struct hcl_decoder *decoder, const struct hcl_attribute *attribute,
                         const struct type *type, void *value);
