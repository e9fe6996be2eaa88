/* The blocks at the top of an HCL2 file that give values to `var` and `local`. */
#pragma once

#include "lang/hcl/eval.h"

bool item_is_declaration(const struct item *item);

/* Fills `eval->variables` from the file's declarations and the inputs, and then `eval->locals`. */
void define_variables(struct eval *eval, const struct item *file, const struct hcl_options *options);
void define_locals(struct eval *eval, const struct item *file);

/* The name must be new. */
struct definition *definitions_add(struct eval *eval, struct definitions *definitions, const char *name,
                                   const struct item *item);

/* For blocks of the language's own: reports a wrong number of labels, and any attribute or block whose
 * name is not listed. Both lists end with NULL; without `attributes`, any attribute is fine. */
bool item_check(struct eval *eval, const struct item *block, size_t label_count,
                const char *const *attributes, const char *const *blocks);
/* The expression of the block's attribute, or NULL. */
const struct expr *item_attribute(const struct item *block, const char *name);
/* The same, but its absence is reported. */
const struct expr *item_required(struct eval *eval, const struct item *block, const char *name);

static inline bool item_is_block(const struct item *item, const char *type)
{
    return !item->value && text_equal(item->name, type);
}
