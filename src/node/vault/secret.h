/* One thing that a task's templates read from Vault, with the task's token: it is read, has its lease
 * renewed, and is read again before that ends. A failure keeps the last answer, and is tried again for ever.
 */
#pragma once

#include "lang/template/template.h"
#include "node/task_runner.h"

struct secret;

/* Gives Vault's JSON, which may be taken; or else a `problem`. Never called before secret_start returns, and
 * it must not stop the secret. */
typedef void secret_changed(void *context, struct buf *answer, const char *problem);

/* For QUERY_SECRET and QUERY_SECRET_LIST. The task has a `vault` block, and the node a Vault. */
struct secret *secret_start(struct task_runner *task, const struct template_query *query,
                            secret_changed *changed, void *context);
/* Reads it afresh if it is this task's, whose leases have ended with its former token. */
void secret_token_changed(struct secret *secret, const struct task_runner *task);
/* Accepts NULL. */
void secret_stop(struct secret *secret);
