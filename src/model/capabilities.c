#include "model/capabilities.h"

#include "base/json.h"

#include <string.h>

/* In the kernel's order. */
static const char *const names_by_number[] = {
    "chown",
    "dac_override",
    "dac_read_search",
    "fowner",
    "fsetid",
    "kill",
    "setgid",
    "setuid",
    "setpcap",
    "linux_immutable",
    "net_bind_service",
    "net_broadcast",
    "net_admin",
    "net_raw",
    "ipc_lock",
    "ipc_owner",
    "sys_module",
    "sys_rawio",
    "sys_chroot",
    "sys_ptrace",
    "sys_pacct",
    "sys_admin",
    "sys_boot",
    "sys_nice",
    "sys_resource",
    "sys_time",
    "sys_tty_config",
    "mknod",
    "lease",
    "audit_write",
    "audit_control",
    "setfcap",
    "mac_override",
    "mac_admin",
    "syslog",
    "wake_alarm",
    "block_suspend",
    "audit_read",
    "perfmon",
    "bpf",
    "checkpoint_restore",
};

uint64_t capabilities_all(void)
{
    return (UINT64_C(1) << ARRAY_LEN(names_by_number)) - 1;
}

static int parse_one(const char *written, uint64_t *set, struct error *err)
{
    AUTO(free_text) char *lower = text_lower(text_dup(text_or_empty(written)));
    const char *name = text_or(text_after(lower, "cap_"), lower);
    if (text_equal(name, "all")) {
        *set |= capabilities_all();
        return 0;
    }
    struct suggestion suggestion = {.word = name};
    for (size_t number = 0; number < ARRAY_LEN(names_by_number); number++) {
        if (text_equal(name, names_by_number[number])) {
            *set |= UINT64_C(1) << number;
            return 0;
        }
        suggestion_offer(&suggestion, names_by_number[number]);
    }
    if (suggestion.best)
        return error_of_kind(err, ERROR_INVALID, "unknown capability \"%s\"; did you mean \"%s\"?", lower,
                             suggestion.best);
    return error_of_kind(err, ERROR_INVALID, "unknown capability \"%s\"", lower);
}

int capabilities_parse(const struct strlist *names, uint64_t *set, struct error *err)
{
    uint64_t parsed = 0;
    vec_each (name, names)
        if (parse_one(*name, &parsed, err) < 0)
            return -1;
    *set = parsed;
    return 0;
}

void capabilities_name(uint64_t set, struct strlist *names)
{
    for (size_t number = 0; number < ARRAY_LEN(names_by_number); number++)
        if (set >> number & 1)
            vec_push(names, text_upper(text_dup(names_by_number[number])));
}

uint64_t capabilities_default(void)
{
    AUTO(strlist_clear) struct strlist names = {0};
    uint64_t set = 0;
    json_decode(&type_strlist, CAPABILITIES_DEFAULT_JSON, strlen(CAPABILITIES_DEFAULT_JSON), 0, &names, NULL);
    capabilities_parse(&names, &set, NULL);
    return set;
}

int capabilities_resolve(uint64_t usual, const struct strlist *allowed, const struct strlist *add,
                         const struct strlist *drop, uint64_t *set, struct error *err)
{
    uint64_t allowed_set, added, dropped;
    if (capabilities_parse(allowed, &allowed_set, err) < 0)
        return error_wrap(err, "allow_caps");
    if (capabilities_parse(add, &added, err) < 0)
        return error_wrap(err, "cap_add");
    if (capabilities_parse(drop, &dropped, err) < 0)
        return error_wrap(err, "cap_drop");

    if (added & ~allowed_set) {
        AUTO(strlist_clear) struct strlist refused = {0};
        capabilities_name(added & ~allowed_set, &refused);
        AUTO(free_text) char *list = text_lower(strlist_join(&refused, ", "));
        return error_of_kind(err, ERROR_INVALID,
                             "driver does not allow the following capabilities: %s (see allow_caps in the "
                             "node's plugin block)",
                             list);
    }
    *set = (usual & allowed_set & ~dropped) | added;
    return 0;
}
