/* A task's Vault token. It is kept in the allocation's record, so that it outlasts a restart of the agent. */
#pragma once

#include "net/vault_client.h"
#include "node/task_steps.h"

extern const struct task_step vault_step;

/* NULL while the task has none. Valid until the next turn of the loop. */
const char *task_vault_token(const struct task_runner *task);
/* VAULT_TOKEN and VAULT_NAMESPACE, if the task wants them. */
void task_vault_add_variables(const struct task_runner *task, struct strmap *variables);
/* Calls Vault as the task: `request` needs no token or namespace. */
void task_vault_call(const struct task_runner *task, struct vault_call *call, struct vault_request request,
                     void (*done)(struct vault_call *call, struct value *answer, const struct error *err));
/* The task has no more use for its token. Harmless if it has none. */
void task_vault_revoke(struct task_runner *task);
