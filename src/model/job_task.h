/* A task, and the blocks that only tasks have. */
#pragma once

#include "model/job_policy.h"
#include "model/job_service.h"

enum task_hook {
    HOOK_NONE, /* A main task. */
    HOOK_PRESTART,
    HOOK_POSTSTART,
    HOOK_POSTSTOP,
};

struct task_lifecycle {
    enum task_hook hook;
    bool sidecar;
};

enum artifact_mode {
    ARTIFACT_ANY,
    ARTIFACT_FILE,
    ARTIFACT_DIR
};

struct task_artifact {
    uint64_t unset;
    char *source;
    struct strmap options, headers;
    enum artifact_mode mode;
    char *destination;
};

enum change_mode {
    CHANGE_RESTART,
    CHANGE_NOOP,
    CHANGE_SIGNAL,
    CHANGE_SCRIPT
};

struct change_script {
    uint64_t unset;
    char *command;
    struct strlist args;
    nanos timeout;
    bool fail_on_error;
};

struct template_wait {
    uint64_t unset;
    nanos min, max; /* 0 where not given. */
};

struct task_template {
    uint64_t unset;
    char *source;
    char *destination;
    char *data;
    enum change_mode change_mode;
    struct change_script *change_script; /* May be NULL. */
    char *change_signal;
    nanos splay;
    char *perms;      /* Octal. */
    int64_t uid, gid; /* -1 where not given. */
    char *left_delimiter, *right_delimiter;
    bool env;
    nanos vault_grace;
    struct template_wait *wait; /* May be NULL. */
    bool error_on_missing_key;
};

struct vault {
    uint64_t unset;
    struct strlist policies;
    char *namespace;
    bool env;
    bool disable_file;
    enum change_mode change_mode;
    char *change_signal;
    char *role, *cluster; /* A later Nomad's. */
};

struct dispatch_payload {
    char *file;
};

struct volume_mount {
    uint64_t unset;
    char *volume;
    char *destination;
    bool read_only;
    char *propagation_mode;
};

struct csi_plugin {
    char *id, *type, *mount_dir, *stage_publish_base_dir;
    nanos health_timeout;
};

struct task_identity {
    bool env, file;
};

/* In a canonical job `resources`, `restart` and `logs` are never NULL. The other pointers may be. */
struct task {
    uint64_t unset;
    char *name;
    char *driver;
    char *user;
    struct task_lifecycle *lifecycle; /* See task_hook and task_is_sidecar. */
    struct value config;              /* An object, or null. A block in it is a list of objects. */
    struct constraints constraints;
    struct affinities affinities;
    struct strmap env;
    struct services services;
    struct resources *resources;
    struct restart_policy *restart; /* The group's is already merged in. */
    struct strmap meta;             /* The task's own: see job_merged_meta. */
    nanos kill_timeout;
    struct log_config *logs;
    VEC(struct task_artifact) artifacts;
    struct vault *vault;
    VEC(struct task_template) templates;
    struct dispatch_payload *dispatch_payload;
    VEC(struct volume_mount) volume_mounts;
    struct csi_plugin *csi_plugin;
    bool leader;
    nanos shutdown_delay;
    char *kill_signal;
    char *kind; /* "connect-proxy:<service>", "connect-native:<service>" or empty. */
    VEC(struct scaling_policy) scaling_policies;
    struct task_identity *identity;
};

static inline enum task_hook task_hook(const struct task *task)
{
    return task->lifecycle ? task->lifecycle->hook : HOOK_NONE;
}

static inline bool task_is_sidecar(const struct task *task)
{
    return task->lifecycle && task->lifecycle->sidecar;
}

extern const struct type type_task, type_task_template, type_task_artifact, type_vault;
