/* auto_advertise: the agent's own entries in the registry. On a node they go the way of its allocations'
 * entries. A server that is no node has a reconciler just for them. */
#pragma once

#include "agent/config.h"
#include "model/registration.h"

struct http_client;

/* Fills a zeroed list, which stays empty when the agent does not advertise. Call it once the registry is
 * chosen. */
void list_own_services(const struct agent_config *config, struct registration_list *services);

struct advertiser;

/* For a server that is no node. `client` speaks Consul's API, and is borrowed with `config`. */
struct advertiser *advertiser_start(const struct agent_config *config, const char *agent_id,
                                    struct http_client *client);
/* Withdraws nothing: the entries' checks tell that the agent is away. Accepts NULL. */
void advertiser_stop(struct advertiser *advertiser);
