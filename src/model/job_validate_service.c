/* The rules for services and checks. */
#include "base/dict.h"
#include "model/job_validator.h"

#include <ctype.h>
#include <string.h>

enum {
    DNS_LABEL_MAX = 63
};

/* Each ${...} counts as one letter: the node checks the result. */
static bool is_service_name(const char *name)
{
    size_t len = 0;
    for (const char *at = name; *at; at++, len++) {
        const char *end = text_starts_with(at, "${") ? strchr(at, '}') : NULL;
        if (end)
            at = end;
        else if (!isalnum((unsigned char)*at) && (*at != '-' || at == name || !at[1]))
            return false;
    }
    return len > 0 && len <= DNS_LABEL_MAX;
}

static const char *suggest_port(const struct validator *v, const char *label)
{
    AUTO(free_vec) struct group_ports ports = {0};
    struct suggestion suggestion = {.word = label};
    group_list_ports(v->group, &ports);
    vec_each (entry, &ports)
        if (!entry->task || entry->task == v->task)
            suggestion_offer(&suggestion, text_or_empty(entry->port->label));
    return suggestion.best;
}

/* Nomad lets a group's service name any port, and fails on the node. That much is a warning here. */
static void validate_port_label(const struct validator *v, char *const *member, enum address_mode mode)
{
    const char *label = *member;
    int64_t number;
    if (text_is_empty(label) || has_interpolation(label) || networks_find_port(&v->group->networks, label) ||
        (v->task && networks_find_port(&v->task->resources->networks, label)))
        return;
    if (!text_to_int(label, &number))
        (v->task ? validator_refuse : validator_warn)(v, member, "no network has a port labelled \"%s\"%s",
                                                      label, hint_for(suggest_port(v, label)).text);
    else if (number < 1 || number > UINT16_MAX)
        validator_refuse(v, member, "a port's number is from 1 to 65535, not %s", label);
    else if (v->task && mode != ADDRESS_MODE_DRIVER)
        validator_refuse(
            v, member,
            "in a task, the port number %s needs address_mode = \"driver\"; otherwise use a port's label",
            label);
}

static void validate_address_mode(const struct validator *v, const enum address_mode *mode)
{
    if (*mode == ADDRESS_MODE_ALLOC && v->task)
        validator_refuse(v, mode, "address_mode = \"alloc\" is for a group's services");
    if (*mode == ADDRESS_MODE_DRIVER && !v->task)
        validator_refuse(v, mode, "address_mode = \"driver\" is for a task's services");
}

static void validate_check_target(const struct validator *v, const struct service_check *check)
{
    const struct service *service = v->service;
    if (!text_is_empty(check->port_label))
        validate_port_label(v, &check->port_label, check->address_mode);
    else if (text_is_empty(service->port_label))
        validator_refuse(v, check, "a %s check needs a port, and neither it nor its service has one",
                         check->type);
    else if (v->task && service->address_mode == ADDRESS_MODE_DRIVER &&
             check->address_mode != ADDRESS_MODE_DRIVER)
        validate_port_label(v, &service->port_label, check->address_mode);
    validate_address_mode(v, &check->address_mode);
}

static void validate_http_check(const struct validator *v, const struct service_check *check)
{
    const char *path = text_or_empty(check->path);
    if (!*path)
        validator_refuse(v, check, "an http check needs a path");
    else if (strncmp(path + strcspn(path, ":/?"), "://", 3) == 0)
        validator_refuse(v, &check->path,
                         "a check's path is a path, such as \"/health\", and not a whole URL");
    else if (strpbrk(path, "\r\n"))
        validator_refuse(v, &check->path, "a check's path cannot hold a line break");
}

static void validate_script_check(const struct validator *v, const struct service_check *check)
{
    require_text(v, &check->command, "a script check's command");
    if (check->success_before_passing || check->failures_before_critical)
        validator_refuse(v, check,
                         "a script check cannot have success_before_passing or failures_before_critical");
    if (!v->task && text_is_empty(check->task_name))
        validator_refuse(v, check, "a script check in a group's service needs the task to run in: set task");
}

static void validate_check_restart(const struct validator *v, const struct service_check *check)
{
    const struct check_restart *restart = check->check_restart;
    require_range(v, &restart->limit, "check_restart limit", 0, INT32_MAX);
    require_duration(v, &restart->grace, "check_restart grace", 0);
    if (restart->limit == 0)
        validator_warn(v, restart,
                       "a check_restart with no limit does nothing: set limit to the number of "
                       "failures that should restart the task");
    if (check->on_update == ON_UPDATE_IGNORE)
        validator_refuse(v, &check->on_update, "on_update = \"ignore\" contradicts check_restart");
    if (check->on_update == ON_UPDATE_IGNORE_WARNINGS && !restart->ignore_warnings)
        validator_refuse(v, &check->on_update,
                         "on_update = \"ignore_warnings\" needs check_restart's ignore_warnings too");
}

static void refuse_if_consul_only(const struct validator *v, bool used, const void *part, const char *what)
{
    if (used)
        validator_refuse(v, part, "%s needs provider = \"consul\"", what);
}

static void validate_nomad_check(const struct validator *v, const struct service_check *check)
{
    if (service_check_kind(check) == SERVICE_CHECK_HTTP)
        require_choice(
            v, &check->method, "method",
            CHOICES("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"));
}

static void validate_check(const struct validator *v, const struct service_check *check)
{
    enum service_check_kind kind = service_check_kind(check);
    if (kind == SERVICE_CHECK_UNKNOWN) {
        require_text(v, &check->type, "a check's type");
        require_choice(v, &check->type, "a check's type", CHOICES("http", "tcp", "script", "grpc"));
    } else if (kind == SERVICE_CHECK_SCRIPT) {
        validate_script_check(v, check);
    } else {
        validate_check_target(v, check);
    }
    if (kind == SERVICE_CHECK_HTTP)
        validate_http_check(v, check);
    require_duration(v, &check->interval, "a check's interval", SECOND);
    require_duration(v, &check->timeout, "a check's timeout", SECOND);
    require_choice(v, &check->initial_status, "initial_status", CHOICES("passing", "warning", "critical"));
    if (!v->task && !text_equal(check->task_name, v->service->task_name))
        require_task(v, &check->task_name);
    if (check->expose &&
        (!service_sidecar(v->service) || (kind != SERVICE_CHECK_HTTP && kind != SERVICE_CHECK_GRPC)))
        validator_refuse(v, &check->expose,
                         "expose is for the http and grpc checks of a service with a Connect sidecar");
    if (check->check_restart)
        validate_check_restart(v, check);
    if (v->service->provider == PROVIDER_NOMAD)
        validate_nomad_check(v, check);
}

static void validate_service(const struct validator *v, const struct service *service)
{
    if (!is_service_name(service->name))
        validator_refuse(v, &service->name,
                         "a service's name must be a DNS label: up to %d letters, digits and "
                         "dashes, with no dash at either end",
                         DNS_LABEL_MAX);
    validate_port_label(v, &service->port_label, service->address_mode);
    validate_address_mode(v, &service->address_mode);
    if (!text_is_empty(service->address) && service->address_mode != ADDRESS_MODE_AUTO)
        validator_refuse(v, &service->address_mode,
                         "a service with an address cannot have an address_mode too");
    if (!v->task && !text_is_empty(service->task_name))
        require_task(v, &service->task_name);
    if (v->task && !text_equal(service->task_name, v->task->name))
        validator_refuse(v, &service->task_name, "a task's service cannot name another task");
    refuse_if_consul_only(v, service->connect && service->provider == PROVIDER_NOMAD, service->connect,
                          "connect");
    if (service->connect)
        validate_connect(v);
    vec_each (check, &service->checks) {
        struct validator inner = *v;
        inner.check = check;
        validate_check(&inner, check);
    }
}

/* An entry's identity is its task, name and port label. Declarations that share all three would share an
 * entry; any others are distinct, however alike. */
static void validate_service_list(const struct validator *v, const struct services *services,
                                  const struct service **first)
{
    AUTO(dict_clear) struct dict seen = {0};
    vec_each (service, services) {
        struct validator inner = *v;
        inner.service = service;
        AUTO(free_text)
        char *identity =
            text_format("%zu %s%s", strlen(service->name), service->name, text_or_empty(service->port_label));
        if (dict_put(&seen, identity, service))
            validator_refuse(&inner, service, "it is declared twice with the same port");
        if (!*first)
            *first = service;
        if (service->provider != (*first)->provider)
            validator_refuse(&inner, &service->provider,
                             "a group's services must have one provider, and \"%s\" has the other",
                             (*first)->name);
        validate_service(&inner, service);
    }
}

void validate_services(const struct validator *v)
{
    const struct service *first = NULL;
    validate_service_list(v, &v->group->services, &first);
    vec_each (task, &v->group->tasks) {
        struct validator inner = *v;
        inner.task = task;
        validate_service_list(&inner, &task->services, &first);
    }
}
