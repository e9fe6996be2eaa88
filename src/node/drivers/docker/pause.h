/* The rest of what driver.h says of pause containers. */
#pragma once

#include <stdbool.h>

bool pause_is_claimed(const char *run_key);
void pauses_close(void);
