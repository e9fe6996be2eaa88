/* The KEY=value lines of a template with `env = true`. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Adds to `variables`. Errors are ERROR_INVALID, and name the line but never quote a value. */
int env_file_parse(const char *text, size_t len, struct strmap *variables, struct error *err);
