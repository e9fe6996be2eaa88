/* Go's fmt package. Each adds to `out`, and gives false once the rendering has failed. */
#pragma once

#include "lang/template/render.h"

/* What stands between "%" and a verb. */
struct print_style {
    bool plus, minus, sharp, space, zero;
    bool names_fields, as_source; /* %+v and %#v */
    int width, precision;         /* -1 when not given. */
};

/* %v */
bool print_datum(struct render *r, const struct datum *datum, struct buf *out);
/* Sprint puts a space between two arguments that are not strings. */
bool print_all(struct render *r, struct args args, struct buf *out);
bool print_format(struct render *r, const struct datum *format, struct args args, struct buf *out);
/* %v, as a string. */
const struct datum *print_to_string(struct render *r, const struct datum *datum);

/* False when the verb does not suit the datum. */
bool print_scalar(const struct datum *datum, uint32_t verb, const struct print_style *style, struct buf *out);
void print_padded(const char *text, size_t len, const struct print_style *style, struct buf *out);
