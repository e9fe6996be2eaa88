/* An answer to "why?": a few sentences, what to change, and the timeline behind them. docs/why.md has its
 * JSON. Instances borrow from the state that was explained; everything else is the account's own. */
#pragma once

#include "model/journal.h"

enum concern {
    CONCERN_OK,
    CONCERN_NOTE, /* Past trouble, or something under way. */
    CONCERN_PROBLEM
};

enum subject_kind {
    ABOUT_JOB,
    ABOUT_ALLOCATION,
    ABOUT_SERVICE,
    ABOUT_NODE
};

struct subject_name {
    enum subject_kind kind;
    char *id, *name, *namespace;
};

struct finding {
    char *code;
    enum concern severity;
    char *text;
    char *allocation_id;
    char *topic;           /* Findings of several allocations that share it and a code are told once. */
    struct strlist others; /* The short IDs of those that were not told. */
};

struct advice {
    char *setting, *current, *suggested, *text;
};

enum moment_source {
    FROM_JOB,
    FROM_SCHEDULER,
    FROM_DEPLOYMENT,
    FROM_NODE,
    FROM_TASK,
    FROM_CHECK,
    FROM_REGISTRY
};

struct moment {
    nanos time;
    enum moment_source source;
    char *kind;
    enum concern severity;
    char *text;
    char *allocation_id, *task, *service, *check;
    struct field_changes changes;
    size_t order; /* Among those of one instant. */
};

struct stretch {
    char *kind, *state;
    nanos start, end;
    char *task, *service, *check, *check_id, *text;
};

struct registry_write {
    nanos time;
    char *operation, *reason;
    char *allocation_id, *service_id, *text;
    struct field_changes changes;
    int64_t skipped;
};

/* From worst to best. */
enum standing {
    STANDING_CRITICAL,
    STANDING_PENDING,
    STANDING_WARNING,
    STANDING_PASSING
};

struct instance_check {
    const char *id, *name, *output;
    enum standing standing;
    nanos since;
    int64_t changes;
    bool withholds_traffic;
    bool is_foreign;                 /* Someone else put it there, as maintenance mode does. */
    const struct reason *began;      /* Of this run; may be NULL. */
    const struct reason *first_pass; /* The same. */
};

struct service_instance {
    const char *service_id, *service, *allocation_id, *job_id, *task, *node_id, *node_name;
    enum registry_place registry;
    const char *provider, *address;
    int64_t port;
    struct strlist tags;
    bool is_registered, gets_traffic;
    enum standing standing;
    const char *trouble;
    VEC(struct instance_check) checks;

    bool is_in_doubt; /* Its record has gaps, so the above may be out of date. */
    const struct journal *journal;
    const struct allocation *allocation;
    const struct reason *write;     /* The latest registration, update or withdrawal; or NULL. */
    const struct reason *hindrance; /* The refusal, outage or invalid declaration that holds now; or NULL. */
    const struct reason *refusal;   /* The same, but for an outage. */
};

struct service_instances {
    VEC_OF(struct service_instance);
};

struct account {
    struct subject_name subject;
    enum concern severity;
    VEC(struct finding) findings;
    VEC(struct advice) advice;
    VEC(struct moment) timeline;
    struct strlist trimmed;
    VEC(struct stretch) spans;
    VEC(struct registry_write) writes;
    struct service_instances instances;
    struct strlist job_ids; /* Of a service: the jobs that it was made from. */
};

extern const struct type type_account, type_moment, type_registry_write, type_subject_name,
    type_service_instance;

void service_instances_clear(struct service_instances *instances);
void forget_advice(struct account *account);
void account_release(struct account *account);
