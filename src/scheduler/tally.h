/* Counts a job's allocations by some property of their nodes: for distinct_hosts, distinct_property, spread,
 * and for keeping a group's instances apart. */
#pragma once

#include "base/dict.h"
#include "model/job.h"
#include "model/node.h"

#define TALLY_BY_NODE "${node.unique.id}"

struct tally {
    const char *attribute;
    const char *group; /* NULL counts the whole job. */
    struct dict counts;
};

void tally_add(struct tally *tally, const struct node *node, const char *group, int change);
void tally_add_value(struct tally *tally, const char *value, int change);
/* How many there are with this node's value; -1 when the node lacks the property. */
int64_t tally_count(const struct tally *tally, const struct node *node);
/* From -1 to 1: how much one more allocation on the node would help a group of `count` to spread. */
double tally_spread_score(const struct tally *tally, const struct spread *spread, const struct node *node,
                          int64_t count);
void tally_clear(struct tally *tally);
