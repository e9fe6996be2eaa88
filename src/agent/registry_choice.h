/* Where services are registered: in a real Consul, or in the built-in catalog. */
#pragma once

#include "agent/config.h"
#include "net/http_client.h"

/* Settles a mode that the configuration left open, by whether a Consul answers, and logs the choice. */
void choose_registry(struct agent_config *config, struct http_client *consul);
