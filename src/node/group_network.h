/* A group's own network: a namespace, what CNI plugins put in it, and a pause container if it has Docker
 * tasks. The plan is stored before anything is made, and both directions begin by undoing whatever is
 * stored, so that an interruption at any point leaks nothing. */
#pragma once

#include "node/allocation_runner.h"

struct network_job;
typedef void network_done(void *context, const struct error *err);

/* Each calls `done` once, later; or returns NULL when there is nothing to do. A set-up that fails has
 * been undone by then. */
struct network_job *group_network_set_up(struct allocation_runner *runner, network_done *done, void *context);
struct network_job *group_network_tear_down(struct allocation_runner *runner, network_done *done,
                                            void *context);

/* For a shutdown: the next job finishes what this one leaves. Accepts NULL. */
void network_job_cancel(struct network_job *job);

/* Adds the modes that this node can give, as networks without addresses. It blocks. */
void group_network_offer(struct node *node, const struct node_config *config);
