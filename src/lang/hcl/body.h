/* What reading an HCL file gives: attributes and blocks, evaluated, each with its place.
 * A body owns all that is in it, but its spans borrow the source. Zeroed, it is empty. */
#pragma once

#include "base/diagnostics.h"
#include "base/value.h"

enum hcl_version {
    HCL_2,
    HCL_1
};

struct hcl_attribute {
    char *name;
    struct value value;
    struct span name_span, value_span;
    enum hcl_version version; /* Decides how loosely it converts. */
    bool is_object_literal;   /* Written `name = {...}`, which a driver's config takes for a block. */
    bool failed;              /* Evaluating it gave an error, already reported. The value is null. */
};

struct hcl_label {
    char *text;
    struct span span;
};

struct hcl_block;

/* HCL1 and JSON do not tell a block from an object, or a label from a nested key. There, an object
 * (or each of a list of objects) becomes a block, and hcl_block_unfold finds its labels. */
struct hcl_body {
    VEC(struct hcl_attribute) attributes; /* In the file's order. Only HCL1 may repeat a name. */
    VEC(struct hcl_block) blocks;
    struct span span; /* The header of its block; for a file, its start. */
    enum hcl_version version;
    bool from_json;
    bool incomplete; /* An error, already reported, left something out: do not report what is missing. */
};

struct hcl_labels {
    VEC_OF(struct hcl_label);
};

struct hcl_block {
    char *type;
    struct span type_span;
    struct hcl_labels labels;
    struct hcl_body body;
    bool assigned; /* Written `name = {...}`, in HCL1 or JSON. */
    bool in_list;  /* Written `name = [{...}, ...]`, likewise. */
};

void hcl_body_clear(struct hcl_body *body);

static inline bool hcl_body_is_loose(const struct hcl_body *body)
{
    return body->version == HCL_1 || body->from_json;
}

/* The last attribute, and the first block, of that name. NULL when there is none, or no body. */
const struct hcl_attribute *hcl_body_attribute(const struct hcl_body *body, const char *name);
const struct hcl_block *hcl_body_block(const struct hcl_body *body, const char *type);

struct hcl_attribute_order {
    VEC_OF(const struct hcl_attribute *);
};

/* The attributes by name, and within a name in the file's order. Release it with free_vec. */
struct hcl_attribute_order hcl_body_sorted_attributes(const struct hcl_body *body);

/* A block's content and its labels, all borrowed from the tree. */
enum {
    HCL_LABELS_MAX = 2
};
struct hcl_instance {
    const char *type;
    struct hcl_label labels[HCL_LABELS_MAX];
    const struct hcl_body *body;
};

struct hcl_instances {
    VEC_OF(struct hcl_instance);
};

/* Adds the block to `out` if it has `label_count` labels. In HCL1 and JSON, missing labels are taken
 * from nested keys, so one block may give several. Otherwise reports the wrong number, and returns -1. */
int hcl_block_unfold(const struct hcl_block *block, size_t label_count, struct hcl_instances *out,
                     struct diagnostics *diagnostics);

/* The body as an object, in the shape that Nomad gives a driver's `config`: a block becomes a list of
 * objects, repeats append, a label nests one level more, and its own null attributes vanish. */
struct value hcl_body_to_value(const struct hcl_body *body);
