/* Lets the functions in an HCL file see this machine. Only the CLI may: a server must never read its own
 * files on behalf of a job. */
#pragma once

#include "lang/hcl/hcl.h"

/* As in Nomad, relative paths start at the working directory, wherever the file is. */
struct hcl_host hcl_host_of_machine(void);
