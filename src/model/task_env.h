/* What a task sees of its surroundings: the NOMAD_* variables, and ${...} in its settings.
 *
 * This is the only place where they are worked out, so the environment, the driver's configuration,
 * services and checks all agree. An environment is cheap to build: make one when it is needed. */
#pragma once

#include "base/error.h"
#include "base/fields.h"

struct allocation;
struct node;
struct task;

struct task_env_input {
    const struct allocation *allocation;
    const struct node *node;
    const struct task *task; /* NULL for what belongs to the group, such as its services. */

    /* The rest is known only on the node, and may be left out. */
    const char *alloc_dir, *task_dir, *secrets_dir; /* As the task sees them. */
    const struct strmap *host_variables;            /* The agent's own. Everything overrides them. */
    const struct strmap *extra_variables;           /* From templates. They override the job's `env`. */
    const char *token;                              /* For NOMAD_TOKEN. */
};

struct task_env {
    struct strmap variables; /* The process's environment. */
    const struct node *node; /* Borrowed. */
};

/* Release it with task_env_clear, or declare it AUTO(task_env_clear). */
struct task_env task_env_build(const struct task_env_input *input);
void task_env_clear(struct task_env *env);

/* A variable, or a property of the node. NULL when there is neither. */
const char *task_env_get(const struct task_env *env, const char *name);

/* Replaces each ${name} and ${env["name"]} that is known, and keeps the others as they are written.
 * What is put in is not read again. The caller frees the result. */
char *task_env_expand(const struct task_env *env, const char *text) __attribute__((returns_nonnull));
/* The same, in place, for every string under the value that a row marks FIELD_INTERPOLATED. */
void task_env_expand_fields(const struct task_env *env, const struct type *type, void *value);
/* Whether that could change anything. An environment is dear to build. */
bool task_env_is_needed(const struct type *type, const void *value);
/* A driver's configuration is read as Nomad reads it: each string and key is an HCL template, in which
 * an unknown name is an error. */
int task_env_expand_value(const struct task_env *env, struct value *value, struct error *err);
