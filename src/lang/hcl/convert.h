/* HCL2's types, and conversions between them.
 *
 * A type is itself a term, of the shape that it stands for: any string for `string`, a list of one type
 * for `list(...)`, an object of types for `object(...)`, and null for `any`. */
#pragma once

#include "base/error.h"
#include "lang/hcl/term.h"

/* `any`, `bool`, `number` or `string`. */
const struct term *type_primitive(enum term_kind kind);
/* A list, set or map of `element`. */
const struct term *type_collection(struct arena *arena, enum term_kind kind, const struct term *element);

/* The one type that all the terms convert to, or NULL. Of one term, that is its own type. */
const struct term *type_unify(struct arena *arena, const struct terms *terms);

/* Null converts to every type. NULL, with the reason in `err`, when the term does not. */
const struct term *term_convert(struct arena *arena, const struct term *term, const struct term *type,
                                struct error *err);
