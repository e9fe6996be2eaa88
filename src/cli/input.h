/* Files that a command is given. The path "-" is standard input. */
#pragma once

#include "base/error.h"
#include "base/fields.h"

int read_input(const char *path, size_t max_bytes, struct buf *out, struct error *err);

/* Decodes a small file of HCL, or of the API's JSON, into an empty struct. Prints what is wrong with it,
 * and then returns -1. */
int read_specification(const char *path, const struct type *type, void *object);
