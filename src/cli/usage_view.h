/* What tasks and machines use, in Nomad's layout. */
#pragma once

#include "cli/client.h"

/* Each takes what the API answered, and prints nothing for a null. */
void print_task_stats(const struct value *task_usage);
void print_host_stats(const struct value *host);

/* Asks for the usage of each running allocation, and prints the sum beside what the node has. */
void print_allocation_usage(struct client *client, const struct value *allocations, int64_t mhz,
                            int64_t memory);
