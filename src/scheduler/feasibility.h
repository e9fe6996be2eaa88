/* Whether a node is of the kind that a group asks for, however full it is. */
#pragma once

#include "lang/regex.h"
#include "model/job.h"
#include "model/node.h"

/* "${attr.x}" and the like give the node's value, or NULL; any other text is itself. */
const char *target_value(const struct node *node, const char *target);

/* Keeps the patterns that it has compiled. Zeroed, it is ready. */
struct matcher {
    MAP(struct regex *) patterns;
};

/* For a constraint or an affinity. The two `distinct` operators always hold here. */
bool matcher_holds(struct matcher *matcher, const struct node *node, const char *attribute,
                   const char *operand, const char *value);
void matcher_clear(struct matcher *matcher);

bool node_is_in_pool(const struct node *node, const struct job *job);
bool node_is_in_datacenters(const struct node *node, const struct job *job);

/* Constraints, drivers, volumes and networks. If one rules the node out, `reason` says which. */
bool node_suits_group(struct matcher *matcher, const struct node *node, const struct job *job,
                      const struct task_group *group, struct buf *reason);
