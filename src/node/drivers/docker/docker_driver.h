/* The docker driver. */
#pragma once

#include "node/drivers/backend.h"

extern const struct driver docker_driver;

int docker_driver_open(struct error *err);
void docker_driver_close(void);
void docker_driver_end_unclaimed(void);
