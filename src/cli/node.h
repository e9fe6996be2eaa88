/* What the commands about nodes share. */
#pragma once

#include "cli/client.h"

#define SELF_FLAG                                            \
    {                                                        \
        "self", NULL, "The node of the agent that is asked." \
    }

/* The node that the first operand names, or with -self the agent's own. */
int find_named_node(struct client *client, struct value *node);
/* Whether an allocation is pending or running. */
bool may_be_running(const struct value *allocation);
int print_nodes(struct client *client, const struct value *nodes);
