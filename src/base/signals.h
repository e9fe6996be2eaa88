/* Signals by name. */
#pragma once

/* Takes "SIGHUP", "hup" and "1". 0 when the text names no signal. */
int signal_number(const char *name);
