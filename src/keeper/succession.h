/* How one keeper follows another: by adopting what a dead one wrote down, or by a re-execution that
 * keeps the process, and so its children, their exit codes and their FIFOs. */
#pragma once

#include "base/error.h"

/* Adopts every run that has a record. Fails, touching nothing, if one is of a later version. */
int succession_adopt(struct error *err);

/* Becomes `program`, run as "muster-keeper resume IDENTITY HANDOVER_FD LISTENER_FD". The socket stays open,
 * so the agent's next connection waits for the new program. Returns only on failure. */
int succession_execute(char *program, char *identity, struct error *err);
/* The other side of that: takes the runs from descriptor `handover`. */
int succession_resume(int handover, struct error *err);
