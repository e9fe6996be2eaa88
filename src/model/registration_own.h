/* The entries with which an agent advertises itself. */
#pragma once

#include "model/registration.h"

/* Stands where other entries name their allocation. */
#define REGISTRATION_OF_AGENT "agent"

/* Gives an entry and its checks their IDs and marks. Its first tag tells it from others of its name. */
void registration_make_own(struct registration *registration, const char *agent_id);
