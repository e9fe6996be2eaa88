/* The machine's clocks. Pure code is handed their readings instead. */
#pragma once

#include "base/nanos.h"

/* For deadlines. It never jumps, and it is shared by all processes of one boot, so a deadline that
 * was stored with clock_boot_id() still holds after a restart of the agent. */
nanos clock_monotonic(void);

/* For people, and for other machines. */
nanos clock_wall(void);

/* Changes at each boot. Empty when the kernel does not say. */
const char *clock_boot_id(void);

/* RFC 3339 in the local zone, to the second. */
struct time_text time_text_local(nanos time);
