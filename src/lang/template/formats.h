/* Data as JSON, YAML and TOML, written as the Go packages that Nomad uses write it. */
#pragma once

#include "lang/template/render.h"

/* Go reads every number as a float, unless it knows the type. NULL, with `err`, for bad JSON. */
const struct datum *format_read_json(struct render *r, const char *text, size_t len, bool keeps_integers,
                                     struct error *err);
const struct datum *format_read_yaml(struct render *r, const char *text, size_t len);

enum json_style {
    STYLE_INDENTED = 1 << 0,
    STYLE_UNESCAPED = 1 << 1, /* Leaves <, > and & as they are. */
};

bool format_write_json(struct render *r, const struct datum *datum, unsigned style, struct buf *out);
bool format_write_yaml(struct render *r, const struct datum *datum, struct buf *out);
bool format_write_toml(struct render *r, const struct datum *map, struct buf *out);
