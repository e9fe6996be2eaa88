/* Linux capabilities by name, and which of them a task gets. A set has bit N for capability N. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Nomad's default for `allow_caps`, and what a task has before `cap_add` and `cap_drop`. */
#define CAPABILITIES_DEFAULT_JSON                                                                      \
    "[\"audit_write\",\"chown\",\"dac_override\",\"fowner\",\"fsetid\",\"kill\",\"mknod\",\"net_bind_" \
    "service\","                                                                                       \
    "\"setfcap\",\"setgid\",\"setpcap\",\"setuid\",\"sys_chroot\"]"

/* Takes "net_raw", "CAP_NET_RAW" and "all". */
int capabilities_parse(const struct strlist *names, uint64_t *set, struct error *err);
/* Adds names such as "NET_RAW". */
void capabilities_name(uint64_t set, struct strlist *names);
uint64_t capabilities_all(void);
uint64_t capabilities_default(void);

/* The `usual` set as far as it is allowed, less `drop`, plus `add`. Adding one that is not allowed fails. */
int capabilities_resolve(uint64_t usual, const struct strlist *allowed, const struct strlist *add,
                         const struct strlist *drop, uint64_t *set, struct error *err);
