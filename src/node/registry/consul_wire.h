/* The bodies that go to a Consul agent and come back. */
#pragma once

#include "base/error.h"
#include "model/registration.h"

/* A script's result is sent again once it is this old, which keeps its TTL check from running out. */
#define CONSUL_HEARTBEAT (10 * SECOND)

/* For agent/service/register. It has no key that is unset, since Consul refuses any that it does not know. */
void consul_write_registration(const struct registration *registration, struct buf *out);
/* For agent/check/update. */
void consul_write_result(const struct health_check *check, struct buf *out);

/* Adds the entries of agent/services that some muster may have made, with their checks from agent/checks. */
int consul_read_listing(const struct buf *services, const struct buf *checks, struct registration_list *out,
                        struct error *err);
