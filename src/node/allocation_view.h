/* The runner's side of node/registry/services.h: what the registry is shown, and what it may ask for. */
#pragma once

#include "node/allocation_runner.h"
#include "node/registry/services.h"

struct allocation_services *allocation_view_open(struct allocation_runner *runner);
void allocation_view_show(struct allocation_runner *runner);
