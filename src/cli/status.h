/* The status of each kind of thing, which `status` chooses among. Each returns an exit code, or -1. */
#pragma once

#include "cli/client.h"

extern const struct flag job_status_flags[];

/* The answer of /v1/search, for every kind. */
int search_everything(struct client *client, const char *prefix, struct value *answer);

int list_jobs(struct client *client);
int show_job(struct client *client, const char *prefix);
int show_allocation(struct client *client, const char *prefix);
int show_node(struct client *client, const char *prefix);
int show_deployment(struct client *client, const char *prefix);
int show_evaluation(struct client *client, const char *prefix);
