/* The /etc/hosts and /etc/resolv.conf that a group's `network` block asks for.
 *
 * Both write a file in the allocation's folder, where no task can reach it, and give its path for the
 * caller to mount and free. `*path` stays NULL when the task needs no such file. */
#pragma once

#include "node/drivers/driver.h"

/* `extra_hosts` are "name:address", and may be NULL. */
int network_write_hosts(const struct run_request *request, const struct strlist *extra_hosts, char **path,
                        struct error *err);
int network_write_resolver(const struct run_request *request, char **path, struct error *err);
