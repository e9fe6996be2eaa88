/* Regular expressions, paid for out of a rendering's steps. */
#pragma once

#include "lang/regex.h"
#include "lang/template/render.h"

struct regex *pattern_compile(struct render *r, const struct datum *pattern);
/* False also once the rendering has failed. */
bool pattern_matches(struct render *r, struct regex *regex, const char *text, size_t len);
