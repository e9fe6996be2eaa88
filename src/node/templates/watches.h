/* What templates read, kept current. All on a node that ask the same thing share one blocking query, which
 * ends with its last subscription. A failure keeps the last answer, and is tried again for ever. */
#pragma once

#include "lang/template/template.h"
#include "node/task_runner.h"

struct subscription;

/* `changed` is called when the answer or the problem may differ, and never before this returns. It may only
 * take note: it must not end a subscription. NULL for a file that the task may not read. */
struct subscription *subscription_new(struct task_runner *task, const struct template_query *query,
                                      void (*changed)(void *context), void *context, struct error *err);
void subscription_free(struct subscription *subscription);
/* The task has a new Vault token. */
void subscriptions_read_secrets_again(const struct task_runner *task);

/* Valid until the next turn of the loop, or the next call for this subscription. */
struct template_answer subscription_answer(struct subscription *subscription);
/* Why there is no answer, or none to be had; or NULL. */
const char *subscription_problem(const struct subscription *subscription);
