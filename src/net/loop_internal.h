/* What the files of net/ share about the loop. */
#pragma once

#include "net/loop.h"

struct event_base *loop_base(void);

void timers_init(void);
/* Has the kernel wake the loop for the earliest timer. Called before each wait. */
void timers_arm(void);
void timers_finish(void);
