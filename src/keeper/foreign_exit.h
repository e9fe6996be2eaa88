/* How a process ended that is not our child, and so cannot be waited for. */
#pragma once

#include "base/processes.h"

/* Gives a status as waitpid would. Linux 6.15 and later keep it for whoever holds a pidfd. Earlier kernels
 * show it only until the process has been reaped. */
bool foreign_exit_read(pid_t pid, uint64_t start_ticks, int pidfd, int *wait_status);
