/* Finds muster's other programs: beside the running one, or in ../libexec/muster. */
#pragma once

#include "base/error.h"

/* The absolute path of a helper such as "muster-keeper", for the caller to free; or NULL. */
char *helper_program_path(const char *name, struct error *err);
