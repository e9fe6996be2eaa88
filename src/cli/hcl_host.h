/* Lets the functions in an HCL file see this machine. Only the CLI may: a server must never read its own
 * files on behalf of a job. */
#pragma once

#include "lang/hcl/hcl.h"

/* Borrows `directory`, which is where the file's relative paths start. */
struct hcl_host hcl_host_of_machine(const char *directory);
