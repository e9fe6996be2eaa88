/* Finding the one thing that a user named by a prefix, and listing things in pages. */
#pragma once

#include "cli/client.h"

struct findable;
extern const struct findable any_job, any_allocation, any_node, any_deployment, any_evaluation;

/* Reads the whole object. A whole ID wins over others that start with it; several matches fail with a list
 * of them. With the namespace "*", the client goes on in that of the match. */
int find_one(struct client *client, const struct findable *kind, const char *prefix, struct value *found);

extern const struct flag page_flags[]; /* -filter, -per-page, -page-token */

/* A GET with those flags as parameters. `target` is escaped already. */
int get_list(struct client *client, const char *target, struct value *list);
/* After printing the list: says how to get the next page, if there is one. */
void mention_next_page(const struct client *client);
