/* Services and their checks, as a job declares them. */
#pragma once

#include "model/job_connect.h"

enum service_provider {
    PROVIDER_CONSUL,
    PROVIDER_NOMAD
};

enum address_mode {
    ADDRESS_MODE_AUTO, /* For a check: none was given. */
    ADDRESS_MODE_HOST,
    ADDRESS_MODE_DRIVER,
    ADDRESS_MODE_ALLOC,
};

enum on_update {
    ON_UPDATE_REQUIRE_HEALTHY,
    ON_UPDATE_IGNORE_WARNINGS,
    ON_UPDATE_IGNORE
};

struct check_restart {
    uint64_t unset;
    int64_t limit; /* 0 never restarts. */
    nanos grace;
    bool ignore_warnings;
};

struct check_headers {
    MAP_OF(struct strlist);
};

struct service_check {
    uint64_t unset;
    char *name; /* Never empty in a canonical job, and not unique. */
    char *type; /* As written, in any case: read it with service_check_kind. */
    char *command;
    struct strlist args;
    char *path;
    char *protocol;
    char *port_label; /* Empty means the service's. */
    bool expose;
    enum address_mode address_mode;
    char *advertise;
    nanos interval;
    nanos timeout;
    char *initial_status; /* "", "passing", "warning" or "critical" */
    char *tls_server_name;
    bool tls_skip_verify;
    struct check_headers header;
    char *method;
    struct check_restart *check_restart; /* May be NULL. The service's is already merged in. */
    char *grpc_service;
    bool grpc_use_tls;
    char *task_name; /* The service's, unless it names another. May be empty in a group's service. */
    int64_t success_before_passing;
    int64_t failures_before_critical;
    char *body;
    enum on_update on_update;
};

enum service_check_kind {
    SERVICE_CHECK_HTTP,
    SERVICE_CHECK_TCP,
    SERVICE_CHECK_SCRIPT,
    SERVICE_CHECK_GRPC,
    SERVICE_CHECK_UNKNOWN, /* Never in a valid job. */
};

enum service_check_kind service_check_kind(const struct service_check *check);
/* Whether it is what Nomad calls a check that has no name: `service: "web" check`. */
bool check_name_is_default(const char *name);

struct service {
    uint64_t unset;
    char *name;
    struct strlist tags, canary_tags;
    bool enable_tag_override;
    char *port_label; /* A label, a number, or empty. */
    enum address_mode address_mode;
    char *address;
    VEC(struct service_check) checks;
    struct check_restart *check_restart; /* NULL in a canonical job: each check has its own. */
    struct connect *connect;             /* May be NULL. */
    struct strmap meta, canary_meta, tagged_addresses;
    char *task_name; /* In a task's service, that task. In a group's, the one it names, or empty. */
    enum on_update on_update;
    enum service_provider provider;
    char *namespace; /* Consul's. */
};
struct services {
    VEC_OF(struct service);
};

/* NULL unless the service has a Connect sidecar. */
const struct sidecar_service *service_sidecar(const struct service *service);

extern const struct type type_service, type_service_check, type_check_restart;
