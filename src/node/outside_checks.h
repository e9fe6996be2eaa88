/* Runs the checks that were registered with this agent through Consul's API, and not by a job.
 *
 * What runs follows from the replica alone, so checks carry on after a restart. A result is reported, again
 * if need be, until the replica shows it. */
#pragma once

#include "catalog/catalog.h"

/* Before the replica is first filled. */
struct outside_checks *outside_checks_start(struct catalog *catalog);
/* Accepts NULL. */
void outside_checks_stop(struct outside_checks *checks);

/* Starts a TTL check's time anew, with this as its result, which the caller then writes. False when this
 * agent has no such TTL check. */
bool outside_checks_take_update(struct outside_checks *checks, const struct health_check *update);
